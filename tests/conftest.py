from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and parallel workers must agree on every test's name."""
    return argname if isinstance(val, bytes) else None
