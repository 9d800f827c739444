"""Check before a build that its outputs can be written."""

from __future__ import annotations

from kernelyard.pipeline.config import Config
from kernelyard.pipeline.model.options import Options
from kernelyard.pipeline.package.folders import check_folder
from kernelyard.pipeline.package.outputs import header_path, package_folder
from kernelyard.pipeline.package.wheels import WheelError, distribution_name


def check_outputs(config: Config, options: Options) -> None:
    """Raise if an output would replace a file of the user's, or if the library's name cannot name a wheel."""
    check_folder(package_folder(options.out, config.name))
    if options.c_library:
        header_path(options.out, config.name)
    if options.wheel:
        try:
            distribution_name(config.name)
        except WheelError as error:
            raise config.error("library.name", str(error)) from None
