import pytest

only_sqlite = pytest.mark.parametrize("cluster", ["sqlite"], indirect=True)
only_postgres = pytest.mark.parametrize("cluster", ["postgres"], indirect=True)
