"""The codegen stage: from optimised IR to an object file."""
