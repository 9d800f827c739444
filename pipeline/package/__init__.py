"""Write what was linked as a package, wheels and C libraries."""
