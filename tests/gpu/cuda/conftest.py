import pytest


@pytest.fixture
def cost(standin):
    """Returns a function that counts the driver calls of an operation's second, warm run."""

    def count(call):
        call()
        with standin.counting() as counts:
            call()
        return counts

    return count
