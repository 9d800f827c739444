"""What the functions of Python, of NumPy and of users' dialects mean, as typed IR. Analysis calls these."""
