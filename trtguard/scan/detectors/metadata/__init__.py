"""Personal data in metadata fields: EXIF, XMP, IPTC, DICOM and the like."""
