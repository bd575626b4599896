"""Terms of installed packages that their own metadata leaves out."""

from importlib import metadata

# By the package's canonical name: the terms of the libraries that its binary wheels bundle.
WHEEL_TERMS = {
    "av": "Its wheels bundle FFmpeg under the LGPL, and the x264 and x265 encoders under the GPL",
    "pillow-heif": "Its wheels are GPLv2, because they bundle the x265 encoder",
}


def installed_terms() -> dict[str, str]:
    """The terms of those packages that are installed here."""
    return {
        name: terms for name, terms in WHEEL_TERMS.items() if any(metadata.distributions(name=name))
    }
