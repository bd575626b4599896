"""zip and npz: each member is scrubbed, and renamed if its name is personal."""

import io
import zipfile

from trtguard.formats.readers.zip import member_names
from trtguard.scrub.rewriters.interface import Original


def rewrite(original: Original) -> bytes:
    tools, file = original.tools, io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(original.data)) as source, zipfile.ZipFile(file, "w") as copy:
        original.require_memory(sum(member.file_size for member in source.infolist()))
        if "xl/workbook.xml" in source.namelist():
            from trtguard.scrub.rewriters import xlsx

            return xlsx.rewrite(original) if original.hits else original.data
        members = source.infolist()
        for member, name in zip(members, member_names(members, tools.options), strict=True):
            data = b"" if member.is_dir() else source.read(member)
            entry = zipfile.ZipInfo(tools.replacer.path(name))
            copy.writestr(entry, tools.scrub_inner(data, name), member.compress_type)
    return file.getvalue()
