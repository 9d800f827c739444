"""The operations of the IR, a module for each dialect, with the verifier and the alias analysis that read them."""
