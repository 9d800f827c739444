"""What is done to the author's loop nests for every target alike. `codegen/nests/` then vectorises them."""
