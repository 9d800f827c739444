import codecs

import pytest

from kernelyard.pipeline.commands.configs import load_config
from kernelyard.pipeline.config import Workload
from kernelyard.pipeline.model.errors import ConfigError
from kernelyard.tasks.model.targets import TARGETS, fallbacks, host_target

KERNEL = 'function = "heat:jacobi"\n'


@pytest.fixture
def load(tmp_path):
    (tmp_path / "kernels").mkdir()
    (tmp_path / "smoke.py").touch()

    def load(library="", kernel=KERNEL, rest="", name='name = "stencils"'):
        path = tmp_path / "lib.toml"
        path.write_text(f"[library]\n{name}\n{library}\n[[kernel]]\n{kernel}\n{rest}", encoding="utf-8")
        return load_config(path)

    return load


def names(items):
    return [item.name for item in items]


def test_defaults(load, tmp_path):
    config = load()
    assert (config.engine, config.version, config.sources) == ("native", None, (tmp_path,))
    assert (names(config.groups), config.targets, config.explicit_targets) == (["numpy"], (host_target(),), False)
    (table,) = config.kernels
    assert (table.groups, table.targets, table.parallel) == (config.groups, config.targets, False)


def test_a_lone_string_is_a_list_of_one(load, tmp_path):
    config = load(
        'sources = "kernels"\ngroups = "fast"\ntargets = "arm64"\nworkloads = "smoke.py"',
        KERNEL + 'signatures = "(T,)"\nwhere = { T = "f4" }\ngroups = "loops"',
    )
    assert config.sources == (tmp_path / "kernels",)
    assert (names(config.groups), names(config.targets)) == (["fast"], ["aarch64"])
    assert config.workloads[0].script == tmp_path / "smoke.py"
    (table,) = config.kernels
    assert (table.signatures, table.where, names(table.groups)) == (("(T,)",), {"T": ("f4",)}, ["loops"])


def test_a_config_may_have_its_own_group_numba(load):
    (group,) = load('groups = "numba"', rest='[group.numba]\nextends = "fast"').groups
    assert (group.name, group.checked, group.extensions) == ("numba", False, ())


def test_targets_take_any_spelling_and_order(load):
    config = load('targets = ["X86_64-V3", "ARM64", "x86-64", "x86-64-v3"]')
    assert (names(config.targets), config.explicit_targets) == (["x86-64", "x86-64-v3", "aarch64"], True)
    assert load('targets = "baseline"').targets == fallbacks(host_target())[-1:]


def test_a_kernel_that_narrows_its_targets_keeps_the_lowest_of_each_architecture(load):
    config = load('targets = ["x86-64-v2", "x86-64-v3", "x86-64-v4", "aarch64"]', KERNEL + 'targets = "x86-64-v4"')
    assert names(config.kernels[0].targets) == ["x86-64-v2", "x86-64-v4", "aarch64"]


def test_a_group_of_ones_own_takes_after_the_one_it_extends(load):
    config = load(
        'groups = ["outer", "fast"]', rest='[group.outer]\nextends = "inner"\n[group.inner]\nextends = "fast"'
    )
    mine, fast = config.groups
    assert (mine.name, mine.dialects, mine.checked) == ("outer", fast.dialects, False)


def test_a_group_may_add_built_in_dialects_by_name(load):
    names = '["heap", "array", "flow", "arith", "libm", "python", "numpy", "custom"]'
    config = load('groups = ["mine", "numpy"]', rest=f'[group.mine]\nextends = "scalar"\ndialects = {names}')
    mine, numpy = config.groups
    assert (mine.dialects, mine.extensions) == (numpy.dialects, ())


@pytest.mark.parametrize(
    "encode",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("[[kernel]]", "[kernel]").encode(),
    ],
)
def test_files_as_editors_save_them(tmp_path, encode):
    path = tmp_path / "mes noyaux é" / "ünï code.toml"
    path.parent.mkdir()
    path.write_bytes(encode('[library]\nname = "wärme.核"\n[[kernel]]\nfunction = "wärme:größe"\n'))
    config = load_config(path)
    assert (config.name, config.kernels[0].function) == ("wärme.核", "wärme:größe")


def test_a_pack_takes_workloads_with_arguments(load, tmp_path):
    workloads = """["smoke.py --fast", "pytest -k 'a b'", "python -m demo.run 3", "kernels"]"""
    config = load(f'engine = "numba"\nmodules = "demo"\nworkloads = {workloads}')
    assert (config.modules, config.groups) == (("demo",), ())
    assert config.workloads == (
        Workload("smoke.py --fast", tmp_path / "smoke.py", None, ("--fast",)),
        Workload("pytest -k 'a b'", None, "pytest", ("-k", "a b")),
        Workload("python -m demo.run 3", None, "demo.run", ("3",)),
        Workload("kernels", tmp_path / "kernels", None, ()),
    )


HUGE = "\n".join(
    [
        f'signatures = "({", ".join("ABCDEFGHIJKLMNOPQRST")})"',
        *(f'where.{name} = ["f4", "f8", "i4", "i8"]' for name in "ABCDEFGHIJKLMNOPQRST"),
    ]
)


@pytest.mark.parametrize(
    ("parts", "key", "words"),
    [
        ({"library": 'target = "host"'}, "library.target", "did you mean `targets`?"),
        ({"library": "parallel = true"}, "library.parallel", "belongs under [[kernel]]"),
        ({"rest": "[[kernels]]"}, "kernels", "did you mean `kernel`?"),
        ({"kernel": KERNEL + 'signature = "()"'}, "kernel[0].signature", "did you mean `signatures`?"),
        ({"rest": '[group.mine]\nextend = "fast"'}, "group.mine.extend", "did you mean `extends`?"),
        ({"library": 'groups = ["fats"]'}, "library.groups", "did you mean `fast`?"),
        ({"library": 'targets = ["x86-64-v5"]'}, "library.targets", "did you mean `x86-64-v"),
        ({"library": 'targets = "x86_64-linux-musl"'}, "library.targets", "musl"),
        ({"library": 'engine = "nativ"'}, "library.engine", "did you mean `native`?"),
        ({"library": 'sources = "kernel"'}, "library.sources", "did you mean `kernels`?"),
        ({"library": 'sources = "a\\nb"'}, "library.sources", "control character"),
        ({"library": 'workloads = "smok.py"'}, "library.workloads", "did you mean `smoke.py`?"),
        ({"library": "targets = []"}, "library.targets", "is empty"),
        ({"library": "groups = []"}, "library.groups", "is empty"),
        ({"library": "version = 1.0"}, "library.version", "expected a string in quotes, not a number"),
        ({"library": 'version = "one"'}, "library.version", "not a version"),
        ({"library": "groups = [1]"}, "library.groups[0]", "expected a string"),
        ({"library": 'modules = "stumpy"'}, "library.modules", 'engine = "numba"'),
        ({"library": 'engine = "numba"'}, "library.modules", "missing"),
        ({"library": 'engine = "numba"\nmodules = "a"\ngroups = "fast"'}, "library.groups", 'engine = "native"'),
        ({"name": ""}, "library.name", "missing"),
        ({"name": 'name = "my-lib"'}, "library.name", "did you mean `my_lib`?"),
        ({"name": 'name = "../up"'}, "library.name", "not a name that Python can import"),
        ({"name": 'name = "class"'}, "library.name", "not a name that Python can import"),
        ({"name": 'name = "dist.kernels"'}, "library.name", "output folder"),
        ({"kernel": ""}, "kernel[0].function", "missing"),
        ({"kernel": 'function = "heat.jacobi"'}, "kernel[0].function", "did you mean `heat:jacobi`?"),
        ({"kernel": 'function = "pde/heat.py:jacobi"'}, "kernel[0].function", "did you mean `pde.heat:jacobi`?"),
        ({"kernel": KERNEL + 'name = "__target__"'}, "kernel[0].name", "for itself"),
        ({"kernel": KERNEL + 'parallel = "yes"'}, "kernel[0].parallel", "true or false"),
        ({"kernel": KERNEL + 'signatures = "(float64[:,)"'}, "kernel[0].signatures", "float64[:,"),
        ({"kernel": KERNEL + "where = { T = [] }"}, "kernel[0].where.T", "is empty"),
        ({"kernel": KERNEL + HUGE}, "kernel[0].where", "the limit for a library is 200,000"),
        ({"library": 'targets = "x86-64"', "kernel": KERNEL + 'targets = "arm64"'}, "kernel[0].targets", "not among"),
        ({"rest": "[group.fast]"}, "group.fast", "built-in group"),
        ({"rest": '[group.a]\nextends = "b"\n[group.b]\nextends = "a"'}, "group.a.extends", "extend each other"),
        ({"rest": '[group.a]\nextends = "loop"'}, "group.a.extends", "did you mean `loops`?"),
    ],
)
def test_a_mistake_names_the_file_and_the_key(load, parts, key, words):
    with pytest.raises(ConfigError) as caught:
        load(**parts)
    assert f"lib.toml: {key}: " in str(caught.value)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "library: missing"),
        (b'[library]\nname = "a"', "kernel: missing"),
        (b'name = "a"', "belongs under [library]"),
        (b"library = 3", "expected a table"),
        ("[library]\nname = \u201ca\u201d".encode(), "U+201C"),
        (b'[library]\nname = "caf\xe9"', "line 2 is not UTF-8"),
        (b"[library]\nname = a", "line 2"),
        (b"a = " + b"[" * 100_000, "nested too deeply"),
        (b"#" * (17 << 20), "limit of 16 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_config(tmp_path, content, words):
    (tmp_path / "lib.toml").write_bytes(content)
    with pytest.raises(ConfigError) as caught:
        load_config(tmp_path / "lib.toml")
    assert words in str(caught.value)


def test_a_missing_file(tmp_path):
    (tmp_path / "library.toml").touch()
    with pytest.raises(ConfigError, match=r"no such file; did you mean library\.toml"):
        load_config(tmp_path / "libary.toml")
    with pytest.raises(ConfigError, match="cannot be read"):
        load_config(tmp_path)


def test_all_platforms_stands_for_five_and_other_targets_can_replace_the_librarys(load):
    config = load('targets = ["all-platforms", "x86-64-v4"]', KERNEL + 'targets = "x86-64-v4"')
    lowest = ["x86-64", "aarch64", "windows-x86-64", "macos-x86-64", "macos-arm64"]
    levels = ["x86-64-v3", "x86-64-v4", "windows-x86-64-v3", "macos-x86-64-v3"]
    assert sorted(names(config.targets)) == sorted([*lowest, *levels])
    assert sorted(names(config.kernels[0].targets)) == sorted([*lowest, "x86-64-v4"])
    windows = fallbacks(TARGETS["windows-x86-64-v2"])[::-1]
    assert config.with_targets(windows).kernels[0].targets == windows[:1]
    assert load().with_targets(windows).kernels[0].targets == windows
