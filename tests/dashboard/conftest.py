import pytest


@pytest.fixture
def database_url(request):
    """SQLite, unless a test is parametrized with others."""
    wanted = getattr(request, "param", "sqlite")
    return None if wanted == "sqlite" else request.getfixturevalue("postgres").new_database()
