"""Parquet that is encrypted or too large gives the true reason, before it is unpacked."""

import base64

import pyarrow as pa
import pytest
from pyarrow.parquet import encryption

from tests.support.containers import parquet_file

MB = 1 << 20
POOLS = []  # A pool must outlive all that was allocated from it.


class OpenKeys(encryption.KmsClient):
    def wrap_key(self, key, master_key_identifier):
        return base64.b64encode(key)


@pytest.fixture
def peak():
    """A function that gives the most memory that Arrow has held since the test began."""
    default = pa.default_memory_pool()
    POOLS.append(pool := pa.proxy_memory_pool(default))
    pa.set_memory_pool(pool)
    yield pool.max_memory
    pa.set_memory_pool(default)


@pytest.mark.parametrize("plaintext_footer", [False, True])
@pytest.mark.parametrize("column", ["id", "note"])
def test_encrypted_parquet_says_so(contents, plaintext_footer, column):
    settings = encryption.EncryptionConfiguration(
        "footer", column_keys={"column": [column]}, plaintext_footer=plaintext_footer
    )
    keys = encryption.CryptoFactory(lambda _: OpenKeys())
    properties = keys.file_encryption_properties(encryption.KmsConnectionConfig(), settings)
    data = parquet_file({"id": [1], "note": ["fine"]}, encryption_properties=properties)
    (reason,) = contents("a.parquet", data).reasons
    assert "encrypted" in reason


def repeated(value, count):
    """A short value and then many references to a long one, which is stored once."""
    return pa.DictionaryArray.from_arrays([0] * 20 + [1] * count, [value[:1], value])


BOMBS = {
    "one long value": lambda: ["a" * (40 * MB)],
    "a long key in a map": lambda: pa.array(
        [[("a" * (40 * MB), 1)]], pa.map_(pa.string(), pa.int8())
    ),
    "a repeated value": lambda: repeated("a" * MB, 5000),
    "a repeated value in a list": lambda: pa.ListArray.from_arrays(
        [0, 20, 5020], repeated("a" * MB, 5000)
    ),
    "a long list": lambda: pa.ListArray.from_arrays([0, 5 * MB], pa.repeat(0.5, 5 * MB)),
}


@pytest.fixture(scope="module", params=BOMBS)
def bomb(request):
    return parquet_file({"a": BOMBS[request.param]()}, compression="zstd", store_schema=False)


def test_parquet_that_unpacks_past_the_limit_is_refused_unread(contents, bomb, peak):
    (item,) = contents("a.parquet", bomb, unpacked_mb=16).items
    assert "raise expansion" in item.reason
    assert peak() < 16 * MB


def test_a_row_or_page_over_the_memory_limit_is_refused_unread(contents, bomb, peak):
    (item,) = contents("a.parquet", bomb, unpacked_mb=9999, memory_mb=1).items
    assert "raise memory_mb" in item.reason
    assert peak() < 16 * MB


def test_long_repeats_after_short_rows_are_read_a_few_at_a_time(contents, peak):
    data = parquet_file({"a": repeated(b"\1" * (MB // 4), 400)}, store_schema=False)
    found = contents("a.parquet", data, memory_mb=8)
    assert found.items[-1].at.where == "column a, row 420"
    assert peak() < 40 * MB
