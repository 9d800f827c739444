"""Kernels that use containers, strings, classes, generators and exceptions."""
