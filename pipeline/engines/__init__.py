"""The engines, each of which turns a config into a package. `engine` is the interface, and `registry` lists them."""
