"""Asks Vulkan which cards it drives. ONNX Runtime lists a card even when only a software driver could serve it."""

import ctypes
import struct

INSTANCE_CREATE_INFO = 1
# Integrated, discrete and virtual GPUs, where 4 is a CPU.
GPU_TYPES = (1, 2, 3)
MOST_DEVICES = 32
# Room for the structures, of which only the heads matter here.
CREATE_INFO_SIZE, PROPERTIES_SIZE = 64, 1024


def devices() -> dict[str, bool]:
    """For each device's name and driver version, whether it is a GPU."""
    try:
        vulkan = ctypes.CDLL("libvulkan.so.1")
    except OSError:
        return {}
    instance = ctypes.c_void_p()
    create_info = ctypes.create_string_buffer(struct.pack("I", INSTANCE_CREATE_INFO), CREATE_INFO_SIZE)
    if vulkan.vkCreateInstance(create_info, None, ctypes.byref(instance)) != 0:
        return {}
    count, handles = ctypes.c_uint32(MOST_DEVICES), (ctypes.c_void_p * MOST_DEVICES)()
    vulkan.vkEnumeratePhysicalDevices(instance, ctypes.byref(count), handles)
    found = {}
    for handle in filter(None, handles):
        properties = ctypes.create_string_buffer(PROPERTIES_SIZE)
        vulkan.vkGetPhysicalDeviceProperties(ctypes.c_void_p(handle), properties)
        _, driver, _, _, kind, name = struct.unpack_from("5I256s", properties)
        found[f"{ctypes.string_at(name).decode(errors='replace')} driver {driver}"] = kind in GPU_TYPES
    vulkan.vkDestroyInstance(instance, None)
    return found
