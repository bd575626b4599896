from trtguard.scan.detectors.metadata.dicom_profile import dicom_names as dicom_names
