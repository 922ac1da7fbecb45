import pytest
import raddle as rd


@pytest.fixture
def cost(standin):
    """Returns a function that counts the driver calls of an operation's second, warm run."""

    def count(call):
        call()
        with standin.counting() as counts:
            call()
        if counts.frees or counts.stream_waits:
            # A block that an earlier test cached may have expired, which costs a wait. The cache is
            # emptied, so that any frees and waits in the second count are the operation's own.
            rd.empty_cache()
            call()
            with standin.counting() as counts:
                call()
        return counts

    return count
