"""tar: members are scrubbed and keep their order, for WebDataset. Owners' names are dropped."""

import io
import tarfile

from trtguard.scrub.rewriters.interface import Original


def rewrite(original: Original) -> bytes:
    tools, file = original.tools, io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(original.data)) as source,
        tarfile.open(fileobj=file, mode="w") as copy,
    ):
        original.require_memory(sum(member.size for member in source))
        for member in source:
            entry = tarfile.TarInfo(tools.replacer.path(member.name))
            entry.mode, entry.linkname = member.mode, tools.replacer.path(member.linkname)
            content = source.extractfile(member) if member.isfile() else None
            data = tools.scrub_inner(content.read(), member.name) if content else b""
            entry.type, entry.size = tarfile.REGTYPE if content else member.type, len(data)
            copy.addfile(entry, io.BytesIO(data))
    return file.getvalue()
