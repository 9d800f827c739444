"""Load macOS libraries into Linux's Python, with glibc and libsystem.c in the place of libSystem.

This runs their machine code, with Darwin's calling convention and thread-local variables. It shows nothing of dyld, of
Apple's math library or of Accelerate.
"""

import ctypes
import mmap
import struct
import sys
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from pathlib import Path
from types import SimpleNamespace

from support.macho import FLAT_LOOKUP, MAGIC, Image

#: What glibc and libSystem have in common, beside the math library: the same arguments, constants and structures.
SAME = """abort aligned_alloc atoi bcmp bzero calloc exit free getenv getpid malloc memchr memcmp memcpy memmove memset
mprotect munmap posix_memalign pthread_attr_destroy pthread_attr_init pthread_attr_setstacksize pthread_self qsort
realloc strchr strcmp strcpy strcspn strlen strncmp strrchr strspn strstr strtod strtof strtol strtoll write""".split()  # noqa: SIM905

_THREAD_DATA, _THREAD_ZEROS, _THREAD_VARIABLES = 0x11, 0x12, 0x13
_INITIALIZERS = 0x09, 0x16

_libc, _libm = ctypes.CDLL("libc.so.6"), ctypes.CDLL("libm.so.6")
_libsystem = None
#: A library is never unloaded.
_kept = []


def _find(library, name):
    return ctypes.cast(getattr(library, name, None), ctypes.c_void_p).value


def _from_system(name):
    # Looking in the math library finds what the C library has too.
    is_math = not _find(_libc, name) or name.rstrip("f") in ("copysign", "frexp", "ldexp", "mod", "scalbn")
    return _find(_libsystem, f"darwin_{name}") or (_find(_libm, name) if is_math or name in SAME else None)


def _resolve(binding, image, others):
    if binding.library == FLAT_LOOKUP:
        # The linker leaves here whatever no library defines. Only Python's symbols may be among that.
        found = binding.name.startswith(("Py", "_Py")) and (
            _find(_libsystem, f"darwin_{binding.name}") or _find(ctypes.pythonapi, binding.name)
        )
    elif (library := image.libraries[binding.library - 1]) == "/usr/lib/libSystem.B.dylib":
        found = _from_system(binding.name)
    else:
        found = others[library].get(binding.name)
    if not found:
        raise ImportError(f"the test loader has nothing for {binding}; tests/support/libsystem.c may need a stand-in")
    return found + binding.addend


def _prepare_thread_variables(image, memory, base):
    """Give each variable's descriptor the key by which libsystem.c finds a thread's copy of the image's variables."""
    storage = [section for section in image.sections if section.flags & 0xFF in (_THREAD_DATA, _THREAD_ZEROS)]
    for section in image.sections:
        if section.flags & 0xFF == _THREAD_VARIABLES:
            start, end = storage[0].addr, storage[-1].addr + storage[-1].size
            _libsystem.register_variables.restype = ctypes.c_size_t
            key = _libsystem.register_variables(ctypes.c_void_p(base + start), ctypes.c_size_t(end - start))
            for descriptor in range(section.addr, section.addr + section.size, 24):
                struct.pack_into("Q", memory, descriptor + 8, key)


def load(path, others=None):
    """The addresses of a library's exports. `others` has those of the libraries that it needs, by install name."""
    image = Image(path)
    assert not [section for section in image.sections if section.flags & 0xFF in _INITIALIZERS]
    memory = mmap.mmap(-1, max(segment.vmaddr + segment.vmsize for segment in image.segments), mmap.MAP_PRIVATE)
    _kept.append(memory)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    for segment in image.segments:
        contents = image.data[segment.fileoff : segment.fileoff + segment.filesize]
        memory[segment.vmaddr : segment.vmaddr + len(contents)] = contents

    def store(address, value):
        (segment,) = (each for each in image.segments if each.vmaddr <= address < each.vmaddr + each.vmsize)
        assert segment.initprot & mmap.PROT_WRITE, "dyld does not fix pointers in code"
        struct.pack_into("Q", memory, address, value)

    for address in image.rebases():
        store(address, struct.unpack_from("Q", memory, address)[0] + base)
    for binding in image.bindings():
        store(binding.address, _resolve(binding, image, others))
    _prepare_thread_variables(image, memory, base)
    for segment in image.segments:
        # Mach's bits for reading, writing and running are Linux's.
        failed = _libc.mprotect(
            ctypes.c_void_p(base + segment.vmaddr), ctypes.c_size_t(segment.vmsize), segment.initprot
        )
        assert not failed
    return {name: base + address for name, address in image.exports().items()}


def install(libsystem):
    """Make `import` load extension modules that were built for macOS, and built packages choose those."""
    global _libsystem
    _libsystem = ctypes.CDLL(libsystem)
    usual, run_source = ExtensionFileLoader.create_module, SourceFileLoader.exec_module

    def create_module(loader, spec):
        with Path(spec.origin).open("rb") as file:
            if file.read(4) != MAGIC:
                return usual(loader, spec)
        definition = ctypes.PYFUNCTYPE(ctypes.c_void_p)(load(spec.origin)[f"PyInit_{spec.name.rpartition('.')[2]}"])()
        create = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_int)
        return create(("PyModule_FromDefAndSpec2", ctypes.pythonapi))(definition, spec, 3)

    def exec_module(loader, module):
        run_source(loader, module)
        if module.__name__.endswith("._kernelyard.library"):
            module.sys = SimpleNamespace(**vars(sys) | {"platform": "darwin"})

    ExtensionFileLoader.create_module, SourceFileLoader.exec_module = create_module, exec_module
