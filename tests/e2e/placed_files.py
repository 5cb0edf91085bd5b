"""For each format: a writer of random geometries, and a reader of all that places a file in a viewer.

Neither shares code with shardseg. A writer takes a path without an ending, voxels as [D, H, W] and a random
generator, and returns the path that it wrote.
"""

import gzip
import json
import re
import struct
import zlib
from typing import NamedTuple

import h5py
import mrcfile
import nibabel
import numpy as np
import tifffile
import zarr
from dicom_files import save_frames, save_series
from PIL import Image
from scipy.spatial.transform import Rotation

LPS = np.diag([-1.0, -1, 1, 1])
IMOD_STAMP = 1146047817


class Placed(NamedTuple):
    voxels: np.ndarray  # As the format's own reader gives them.
    place: dict


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def random_affine(random, axes=3):
    """Oblique, or along the axes in any order, and mirrored at random."""
    turn = np.eye(axes)[random.permutation(axes)] * random.choice([-1, 1], axes)
    if random.random() < 0.5:
        angles = random.uniform(-1, 1, 3) * ([1, 1, 1] if axes == 3 else [0, 0, 1])
        turn = Rotation.from_rotvec(angles).as_matrix()[:axes, :axes] @ turn
    affine = np.eye(axes + 1)
    affine[:axes] = np.column_stack([turn * random.uniform(0.2, 3, axes), random.uniform(-90, 90, axes)])
    return affine


def named(path, ending):
    return path.with_name(path.name + ending)


def write_nifti(path, voxels, random):
    path = named(path, pick(random, ".nii", ".nii.gz", ".hdr"))
    kind = (
        nibabel.Nifti1Pair
        if path.suffix == ".hdr"
        else pick(random, nibabel.Nifti1Image, nibabel.Nifti2Image)
    )
    image = kind(voxels[0].T if len(voxels) == 1 else voxels.T, None)
    image.set_qform(random_affine(random), pick(random, 0, 1))
    image.set_sform(random_affine(random), pick(random, 0, 2, 4))
    image.header.set_xyzt_units(pick(random, "mm", "micron", "unknown"))
    image.to_filename(path)
    return path


def read_nifti(path):
    image = nibabel.load(path)
    place = {key: image.header[key] for key in ("qform_code", "sform_code", "xyzt_units")}
    place |= {"affine": image.affine, "qform": image.get_qform(), "zooms": image.header.get_zooms()}
    return Placed(np.asarray(image.dataobj).T, place)


def write_mrc(path, voxels, random):
    path = named(path, pick(random, ".mrc", ".rec", ".map"))
    with mrcfile.new(path, voxels[0].astype("f4") if len(voxels) == 1 else voxels.astype("f4")) as file:
        header = file.header
        file.voxel_size = tuple(random.uniform(1, 20, 3) * pick(random, 1, 1, 0, [1, 1, 0]))
        header.mapc, header.mapr, header.maps = pick(random, (1, 2, 3), (1, -2, 3), random.permutation(3) + 1)
        header.origin = tuple(random.uniform(-900, 900, 3) * pick(random, 0, 1, 1))
        header.nxstart, header.nystart, header.nzstart = random.integers(-9, 9, 3) * pick(random, 0, 1)
        header.nversion = pick(random, 0, 20140)
    content = bytearray(path.read_bytes())
    struct.pack_into("<2i", content, 152, pick(random, 0, IMOD_STAMP), pick(random, 0, 4, 9))
    struct.pack_into("<6f", content, 172, 0, 0, 0, *random.uniform(-90, 90, 3))
    path.write_bytes(content)
    return path


def read_mrc(path):
    with mrcfile.open(path) as file:
        keys = ("origin", "cellb", "nxstart", "nystart", "nzstart", "mapc", "mapr", "maps")
        place = {key: file.header[key].tolist() for key in keys} | {"voxel size": file.voxel_size.tolist()}
        stamp, flags = struct.unpack_from("<2i", file.header.tobytes(), 152)
        negated = file.header.nversion >= 20140 or (stamp == IMOD_STAMP and flags & 4)
        place["origin in IMOD"] = np.multiply(place["origin"], -1 if negated else 1)
        place["tilt in IMOD"] = struct.unpack_from("<6f", file.header.tobytes(), 172)
        place["turned over in IMOD"] = stamp != IMOD_STAMP and place["mapr"] == -2
        place["mapr"] = abs(place["mapr"])
        return Placed(file.data.copy(), place)


def words(values, form="{:.17g}"):
    return " ".join(form.format(value) for value in np.ravel(values))


def vectors(rows):
    return " ".join(f"({words(row).replace(' ', ',')})" for row in rows)


def write_nrrd(path, voxels, random):
    voxels = voxels[0] if len(voxels) == 1 else voxels
    axes, affine = voxels.ndim, random_affine(random, voxels.ndim)
    spaces = [f"space: {name}" for name in ("left-posterior-superior", "RAS", "left-anterior-superior")]
    oriented = [
        pick(random, f"space dimension: {axes}", *(spaces if axes == 3 else [])),
        f"space directions: {vectors(affine[:axes, :axes].T)}",
        f"space origin: {vectors([affine[:axes, axes]])}",
    ]
    spacings = random.uniform(0.2, 3, axes) * random.choice([-1, 1, 1], axes)
    plain = [f"spacings: {words(spacings)}", f"axis mins: {words(affine[:axes, axes])}"]
    plain.append("centerings:" + pick(random, " cell", " node") * axes)
    lines = [
        "NRRD0004",
        "type: uchar",
        f"dimension: {axes}",
        f"sizes: {words(voxels.shape[::-1])}",
        "encoding: raw",
    ]
    lines += pick(random, oriented, oriented, plain, [f"spacings: {words([*spacings[:-1], np.nan])}"])
    named(path, ".nrrd").write_bytes("\n".join([*lines, "", ""]).encode() + voxels.tobytes())
    return named(path, ".nrrd")


def numbers_in(text):
    return np.array(re.findall(r"[^ (),]+", text), float)


def read_nrrd(path):
    text, _, content = path.read_bytes().partition(b"\n\n")
    fields = dict(line.split(": ", 1) for line in text.decode().splitlines()[1:])
    content = gzip.decompress(content) if fields["encoding"] == "gzip" else content
    voxels = np.frombuffer(content, "u1").reshape(numbers_in(fields["sizes"]).astype(int)[::-1])
    place = {key: fields.get(key) for key in ("space", "space dimension", "centerings")}
    for key in ("space directions", "space origin", "spacings", "axis mins"):
        place[key] = np.nan_to_num(numbers_in(fields.get(key, "")), nan=-99)
    return Placed(voxels, place)


def write_meta(path, voxels, random):
    voxels = voxels[0] if len(voxels) == 1 else voxels
    axes, affine = voxels.ndim, random_affine(random, voxels.ndim)
    spacing = np.linalg.norm(affine[:axes, :axes], axis=0)
    packed, detached = pick(random, False, True), pick(random, False, True)
    content = zlib.compress(voxels.tobytes()) if packed else voxels.tobytes()
    fields = {
        "ObjectType": "Image",
        "NDims": axes,
        "CompressedData": packed,
        "CompressedDataSize": len(content),
    }
    fields |= {
        "TransformMatrix": words((affine[:axes, :axes] / spacing).T),
        "Offset": words(affine[:axes, axes]),
    }
    fields |= {
        "ElementSpacing": words(spacing),
        "DimSize": words(voxels.shape[::-1]),
        "ElementType": "MET_UCHAR",
    }
    fields["ElementDataFile"] = path.name + ".raw" if detached else "LOCAL"
    header = "".join(f"{key} = {value}\n" for key, value in fields.items()).encode()
    if detached:
        named(path, ".raw").write_bytes(content)
    path = named(path, ".mhd" if detached else ".mha")
    path.write_bytes(header + (b"" if detached else content))
    return path


def read_meta(path):
    text, name, content = re.fullmatch(
        rb"(.*?)ElementDataFile = (.*?)\n(.*)", path.read_bytes(), re.S
    ).groups()
    fields = dict(line.split(" = ") for line in text.decode().splitlines())
    content = content if name == b"LOCAL" else path.with_name(name.decode()).read_bytes()
    assert int(fields["CompressedDataSize"]) == len(content)
    content = zlib.decompress(content) if fields["CompressedData"] == "True" else content
    voxels = np.frombuffer(content, "u1").reshape(numbers_in(fields["DimSize"]).astype(int)[::-1])
    return Placed(
        voxels, {key: numbers_in(fields[key]) for key in ("TransformMatrix", "Offset", "ElementSpacing")}
    )


def tiff_options(random, axes):
    resolution = {"resolution": tuple(random.integers(1, 4000, 2).tolist())}
    unit = {"resolutionunit": pick(random, "NONE", "INCH", "CENTIMETER")}
    imagej = {"axes": axes, "unit": pick(random, "um", "nm", "inch", "pixel", "furlong")}
    imagej |= pick(random, {}, {"spacing": 2.5}, {"spacing": 0.5, "xorigin": 3, "yorigin": -7, "zunit": "mm"})
    ome = {"axes": axes, "PhysicalSizeX": 0.5, "PhysicalSizeY": 0.25} | pick(
        random, {}, {"PhysicalSizeZ": 3.0}
    )
    flipped = {"extratags": [(274, "H", 1, 4, False)]}
    return {"photometric": "minisblack"} | pick(
        random,
        resolution | unit | pick(random, {}, flipped),
        resolution | {"imagej": True, "metadata": imagej},
        pick(random, {}, resolution | unit) | {"ome": True, "metadata": ome},
    )


def write_tiff(path, voxels, random):
    tifffile.imwrite(named(path, ".tif"), voxels, **tiff_options(random, "ZYX"))
    return named(path, ".tif")


def read_tiff(path):
    with tifffile.TiffFile(path) as file:
        tags, imagej = file.pages[0].tags, file.imagej_metadata
        place = {key: np.divide(*tags[key].value) for key in ("XResolution", "YResolution")}
        place |= {key: int(tags.valueof(key, 1)) for key in ("ResolutionUnit", "Orientation")}
        # ImageJ takes the tag's unit only from a file without a description of its own.
        tagged = {1: None, 2: "inch", 3: "cm"}[place["ResolutionUnit"]]
        place["unit in ImageJ"] = imagej.get("unit") if imagej else tagged
        place |= {key: (imagej or {}).get(key) for key in ("spacing", "xorigin", "yorigin", "zunit")}
        voxels = file.asarray().squeeze()
        sizes = dict(re.findall(r'PhysicalSize([XYZ])="(.*?)"', file.ome_metadata or ""))
        place["OME"] = [float(sizes.get(axis, voxels.ndim == 2 and bool(sizes))) for axis in "XYZ"]
        return Placed(voxels, place)


def write_slices(path, voxels, random):
    path.mkdir()
    png, options = pick(random, False, True), tiff_options(random, "YX")
    dpi = tuple(random.integers(50, 900, 2).tolist())
    for depth, plane in enumerate(voxels):
        if png:
            Image.fromarray(plane).save(path / f"z{depth}.png", dpi=dpi)
        else:
            tifffile.imwrite(path / f"z{depth}.tif", plane, **options)
    if len(voxels) > 1:
        return path
    only = next(path.iterdir())
    return only.rename(named(path, only.suffix))


def read_png(path):
    with Image.open(path) as picture:
        return Placed(np.asarray(picture), {"dpi": picture.info["dpi"]})


def read_slices(path):
    files = sorted(path.iterdir(), key=lambda file: int(file.stem[1:]))
    slices = [read_placed(file) for file in files]
    place = {
        f"{file.name} {key}": v
        for file, one in zip(files, slices, strict=True)
        for key, v in one.place.items()
    }
    return Placed(np.stack([one.voxels for one in slices]), place)


def write_npy(path, voxels, random):
    np.save(
        named(path, ".npy"), np.array(voxels[0] if len(voxels) == 1 else voxels, order=pick(random, "C", "F"))
    )
    return named(path, ".npy")


def in_random_order(voxels, random):
    """The array, the names of its axes, and a spacing and an offset for each."""
    voxels = voxels[0] if len(voxels) == 1 else voxels
    order = random.permutation(voxels.ndim)
    names = ["zyx"[-voxels.ndim :][axis] for axis in order]
    return voxels.transpose(order), names, *random.uniform(1, 40, (2, voxels.ndim)).tolist()


def write_zarr(path, voxels, random):
    voxels, names, scale, offset = in_random_order(voxels, random)
    path = named(path, pick(random, ".zarr", ".ome.zarr"))
    if ".ome" not in path.suffixes:
        array = zarr.array(voxels, store=str(path), chunks=4)
        array.attrs.update(
            {"_ARRAY_DIMENSIONS": names} | pick(random, {}, {"voxel_size": scale, "offset": offset})
        )
        return path
    group = zarr.open_group(str(path), "w")
    group.array("0", voxels, chunks=4)
    steps = [{"type": "scale", "scale": scale}, {"type": "translation", "translation": offset}]
    unit = pick(random, {}, {"unit": "nanometer"})
    axes = [{"name": name, "type": "space"} | unit for name in names]
    group.attrs["multiscales"] = [
        {"axes": axes, "datasets": [{"path": "0", "coordinateTransformations": steps}]}
    ]
    return path


def attributes_of(array, *keys):
    return {key: array.attrs.get(key) for key in ("offset", "voxel_size", *keys)}


def read_zarr(path):
    store = zarr.open(str(path), "r")
    if isinstance(store, zarr.Array):
        return Placed(store[:], attributes_of(store, "_ARRAY_DIMENSIONS"))
    multiscale = store.attrs["multiscales"][0]
    scale, shift = multiscale["datasets"][0]["coordinateTransformations"]
    axes = json.dumps(multiscale["axes"], sort_keys=True)
    return Placed(store["0"][:], {"axes": axes, "scale": scale["scale"], "translation": shift["translation"]})


def write_hdf5(path, voxels, random):
    voxels, names, scale, offset = in_random_order(voxels, random)
    with h5py.File(named(path, ".h5"), "w") as file:
        array = file.create_dataset("raw", data=voxels, compression=pick(random, None, "gzip", "lzf"))
        array.attrs.update(
            pick(random, {}, {"element_size_um": [3, 0.5, 0.25]}, {"voxel_size": scale, "offset": offset})
        )
        for axis, name in zip(array.dims, names, strict=True):
            axis.label = name
    return named(path, ".h5")


def read_hdf5(path):
    with h5py.File(path) as file:
        array = file["raw" if "raw" in file else "labels"]
        place = attributes_of(array, "element_size_um") | {"axes": "".join(axis.label for axis in array.dims)}
        place["offset"] = array.attrs.get("offset", np.zeros(array.ndim))
        return Placed(array[:], place)


def write_n5(path, voxels, random):
    voxels, names, scale, offset = in_random_order(voxels, random)
    array = zarr.open_group(zarr.N5Store(str(named(path, ".n5"))), "w").array("raw", voxels, chunks=4)
    array.attrs.update(
        {"axes": names[::-1], "resolution": scale, "offset": offset, "units": ["nm"] * len(names)}
    )
    return named(path, ".n5")


def read_n5(path):
    group = zarr.open_group(zarr.N5Store(str(path)), "r")
    array = group["raw" if "raw" in group else "labels"]
    return Placed(array[:], attributes_of(array, "axes", "resolution", "units"))


def write_dicom(path, voxels, random):
    """Also returns the affine, since the result is NIfTI. Half of the stacks are tilted."""
    affine = random_affine(random)
    spacing = np.linalg.norm(affine[:3, :3], axis=0)
    cosines = affine[:3, :2] / spacing[:2]
    tilt = cosines[:, 1] * pick(random, 0, 0.4) * (len(voxels) > 1)
    affine[:3, 2] = (np.cross(*cosines.T) + tilt) * spacing[2]
    place = {"spacing": spacing[1::-1], "cosines": cosines.T.ravel()}
    positions = [affine[:3] @ [0, 0, depth, 1] for depth in range(len(voxels))]
    if len(voxels) > 1 and random.random() < 0.4:
        path = save_frames(
            named(path, ".dcm"), voxels, positions, **place, SeriesInstanceUID=f"1.{random.integers(1, 1e9)}"
        )
    else:
        save_series(
            path,
            voxels,
            positions,
            **place,
            ending=pick(random, "", ".dcm"),
            SliceThickness=f"{spacing[2]:.9g}",
        )
    return path, LPS @ affine


WRITERS = [write_nifti, write_mrc, write_nrrd, write_meta, write_tiff, write_slices, write_npy, write_zarr]
WRITERS += [write_hdf5, write_n5]
READERS = dict.fromkeys((".nii", ".gz", ".hdr"), read_nifti) | dict.fromkeys(
    (".mrc", ".rec", ".map"), read_mrc
)
READERS |= {".nrrd": read_nrrd, ".mha": read_meta, ".mhd": read_meta, ".tif": read_tiff, ".png": read_png}
READERS |= {"": read_slices, ".zarr": read_zarr, ".h5": read_hdf5, ".n5": read_n5}
READERS[".npy"] = lambda path: Placed(np.load(path), {})


def read_placed(path):
    return READERS[path.suffix](path)
