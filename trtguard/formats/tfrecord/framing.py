"""A record's frame: its length, the length's checksum, the record, and the record's checksum."""

HEADER_SIZE, CHECKSUM_SIZE = 12, 4


def checksum(data: bytes) -> bytes:
    """CRC-32C, masked as TensorFlow stores it."""
    import google_crc32c

    crc: int = google_crc32c.value(data)
    return (((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF).to_bytes(CHECKSUM_SIZE, "little")


def starts_record(head: bytes) -> bool:
    """Whether the bytes start with a length below 4 GB and its checksum."""
    return head[4:8] == bytes(4) and head[8:HEADER_SIZE] == checksum(head[:8])


def starts_zlib_record(head: bytes) -> bool:
    """Whether the bytes are records in zlib's format, whose own signature is too short to trust."""
    if head[:1] != b"\x78":
        return False
    import zlib

    try:
        return starts_record(zlib.decompressobj().decompress(head, HEADER_SIZE))
    except zlib.error:
        return False


def framed(record: bytes) -> bytes:
    length = len(record).to_bytes(8, "little")
    return length + checksum(length) + record + checksum(record)
