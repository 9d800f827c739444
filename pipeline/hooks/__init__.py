"""Build kernels as part of a project's own build. The backend makes its wheel or sdist, and the hook completes it."""
