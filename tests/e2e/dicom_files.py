"""DICOM files, written by pydicom and compressed by GDCM."""

import numpy as np
import pydicom
from pydicom import uid

CT, ENHANCED_CT = "1.2.840.10008.5.1.4.1.1.2", "1.2.840.10008.5.1.4.1.1.2.1"
AXIAL = (1, 0, 0, 0, 1, 0)


def decimals(values):
    return [f"{value:.9g}" for value in values]


def item(**values):
    dataset = pydicom.Dataset()
    dataset.update(values)
    return dataset


def save_image(path, pixels, syntax=uid.ExplicitVRLittleEndian, **values):
    """`pixels` is a plane or a stack of frames. A value of None leaves its element out."""
    bits = 8 * pixels.itemsize
    colours = values.get("SamplesPerPixel", 1) > 1
    rows, columns = pixels.shape[-3:-1] if colours else pixels.shape[-2:]
    given = {"SOPClassUID": CT, "SOPInstanceUID": uid.generate_uid(entropy_srcs=[path.name])}
    given |= {"SeriesInstanceUID": "1.2.3", "Modality": "CT", "Rows": rows, "Columns": columns}
    given |= {"SamplesPerPixel": 1, "PhotometricInterpretation": "RGB" if colours else "MONOCHROME2"}
    given |= {"BitsAllocated": bits, "BitsStored": bits, "HighBit": bits - 1}
    given |= {"PixelRepresentation": int(pixels.dtype.kind == "i")} | values
    dataset = item(**{key: value for key, value in given.items() if value is not None})
    order = ">" if syntax == uid.ExplicitVRBigEndian else "<"
    dataset.add_new("PixelData", "OW", pixels.astype(pixels.dtype.newbyteorder(order)).tobytes())
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    dataset.is_little_endian, dataset.is_implicit_VR = order == "<", syntax == uid.ImplicitVRLittleEndian
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, write_like_original=False)
    return path


def save_series(folder, voxels, positions, spacing=(0.5, 0.25), cosines=AXIAL, ending=".dcm", **values):
    """Neither the names nor the instance numbers follow the positions. Returns the files by depth."""
    numbers = np.random.default_rng(1).permutation(len(voxels))
    place = {"ImageOrientationPatient": decimals(cosines), "PixelSpacing": decimals(spacing)}
    return [
        save_image(
            folder / f"IM{number}{ending}",
            plane,
            ImagePositionPatient=decimals(position),
            InstanceNumber=int(number),
            **(place | values),
        )
        for plane, position, number in zip(voxels, positions, numbers, strict=True)
    ]


def save_frames(path, voxels, positions, spacing=(0.5, 0.25), cosines=AXIAL, slopes=None, **values):
    """An enhanced multi-frame image, with its frames shuffled."""
    order = np.random.default_rng(1).permutation(len(voxels))
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=decimals(cosines))],
        PixelMeasuresSequence=[item(PixelSpacing=decimals(spacing), SliceThickness=9)],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=decimals(positions[i]))],
            PixelValueTransformationSequence=[
                item(RescaleSlope=slopes[i] if slopes else 1, RescaleIntercept=0)
            ],
        )
        for i in order
    ]
    for frame in frames[::2]:
        frame.is_undefined_length_sequence_item = True
    groups = {"SharedFunctionalGroupsSequence": [shared], "PerFrameFunctionalGroupsSequence": frames}
    return save_image(
        path, voxels[order], SOPClassUID=ENHANCED_CT, NumberOfFrames=len(order), **groups, **values
    )


def compress(path, syntax):
    """In place, leaving all other elements as they are. `syntax` is GDCM's name."""
    import gdcm

    reader = gdcm.ImageReader()
    reader.SetFileName(str(path))
    assert reader.Read()
    change = gdcm.ImageChangeTransferSyntax()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, syntax)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    dataset = pydicom.dcmread(path)
    writer = gdcm.ImageWriter()
    writer.SetFileName(str(path))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    packed = pydicom.dcmread(path)
    assert packed.file_meta.TransferSyntaxUID.is_compressed
    dataset["PixelData"] = packed["PixelData"]
    dataset.file_meta.TransferSyntaxUID = packed.file_meta.TransferSyntaxUID
    dataset.save_as(path)
