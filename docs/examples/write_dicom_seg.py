"""Segments a DICOM series, and writes a DICOM-SEG that refers to its slices. It needs highdicom.

usage: write_dicom_seg.py RUN SERIES_FOLDER OUT.dcm
"""

import sys
from pathlib import Path

import highdicom
import numpy as np
import pydicom
import shardseg
from pydicom.sr.codedict import codes

run, series, out = sys.argv[1:]
slices = [pydicom.dcmread(path) for path in sorted(Path(series).iterdir())]
volume = highdicom.get_volume_from_series(slices)
model = shardseg.load(run)
# DICOM's x and y point to the left and the back.
labels = model.predict(volume.array, affine=np.diag([-1, -1, 1, 1]) @ volume.affine)

_, *structures = model.labels.items()
algorithm = highdicom.AlgorithmIdentificationSequence(
    "shardseg", codes.DCM.ArtificialIntelligence, shardseg.__version__
)
descriptions = [
    highdicom.seg.SegmentDescription(
        segment_number=number,
        segment_label=name,
        # Choose the codes of your own structures.
        segmented_property_category=codes.SCT.AnatomicalStructure,
        segmented_property_type=codes.SCT.Tissue,
        algorithm_type=highdicom.seg.SegmentAlgorithmTypeValues.AUTOMATIC,
        algorithm_identification=algorithm,
    )
    for number, (name, _) in enumerate(structures, 1)
]
highdicom.seg.Segmentation(
    source_images=slices,
    pixel_array=volume.with_array(
        sum((labels == value) * np.uint16(n) for n, (_, value) in enumerate(structures, 1))
    ),
    segmentation_type=highdicom.seg.SegmentationTypeValues.BINARY,
    segment_descriptions=descriptions,
    series_instance_uid=highdicom.UID(),
    series_number=100,
    sop_instance_uid=highdicom.UID(),
    instance_number=1,
    manufacturer="shardseg",
    manufacturer_model_name="shardseg",
    software_versions=shardseg.__version__,
    device_serial_number="0",
).save_as(out)
