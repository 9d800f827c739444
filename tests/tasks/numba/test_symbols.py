"""Code from different processes meets in one, where equal symbols would be taken for equal code."""

from support.packs import PackProject

FILES = {
    "library.py": """
        from numba import njit

        def make(amount):
            @njit
            def add(x):
                return x + amount

            return add
        """,
    # Each is its process's first function, so Numba alone would give them the same number, and so the same symbol.
    "one.py": "import library; library.make(1)(0)",
    "two.py": "import library; library.make(2)(0)",
}


def test_functions_of_two_build_processes_and_of_the_user_keep_apart(tmp_path):
    project = PackProject(tmp_path, FILES, workloads=["one.py", "two.py"]).built()
    assert len({row["worker"] for row in project.rows(stage="record") if "workload" in row["message"]}) == 2
    use = project.use("""
        from numba import njit
        from library import make

        one, two, three = make(1), make(2), make(3)
        three(0)
        print(njit(lambda x: (one(x), two(x), three(x)))(10), one(10), two(10))
        """)
    assert use.lines == ["(11, 12, 13) 11 12"]
    assert use.compiled.count("library.make.<locals>.add") == 1
