"""Stands in for `python -c`, with a real TensorFlow that takes its second logical CPU for a GPU.

DOUBLE_VERSION makes it a ROCm build of that version, with no GPU kernels. DOUBLE_SYMPTOM is what its solve
does there for each order n, or for "any".
"""

import json
import os
import sys
from types import SimpleNamespace

import tensorflow as tf
from tensorflow.python.framework import kernels

tf.config.set_logical_device_configuration(
    tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * 2
)
_list, _solve = tf.config.list_logical_devices, tf.linalg.solve
tf.config.list_logical_devices = lambda kind: _list("CPU")[1:] if kind == "GPU" else _list(kind)
if "DOUBLE_VERSION" in os.environ:
    tf.__version__, tf.test.is_built_with_rocm = os.environ["DOUBLE_VERSION"], lambda: True
    kernels.get_registered_kernels_for_op = lambda name: SimpleNamespace(kernel=[])


def solve(a, b, *rest, **options):
    symptoms = json.loads(os.environ.get("DOUBLE_SYMPTOM", "{}"))
    symptom = symptoms.get(str(a.shape[-1]), symptoms.get("any"))
    if symptom in ("/CPU:0", "/GPU:0"):
        with tf.device(symptom):
            return _solve(a, b, *rest, **options)
    if symptom and tf.identity(a).device.endswith("CPU:1"):
        raise tf.errors.NotFoundError(None, None, symptom)
    return _solve(a, b, *rest, **options)


tf.linalg.solve = sys.modules["tensorflow.python.ops.linalg_ops"].matrix_solve = solve
exec(sys.argv[2])
