import signal


def pytest_configure():
    # A shell starts a background job with SIGINT ignored. The processes that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
