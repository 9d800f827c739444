"""The two ways in which a command can fail as a whole. A job's failure is a value, not an exception."""


class ConfigError(ValueError):
    """The config or the options are wrong. The command line exits with status 2."""


class EnvironmentFailure(RuntimeError):
    """The store, the cluster, the toolchain or the disk failed. The command line exits with status 3."""
