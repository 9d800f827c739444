def pytest_addoption(parser):
    parser.addoption("--regenerate", action="store_true", help="write each pass's output into its golden file")
