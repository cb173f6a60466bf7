"""Each process holds its own number, and all of them learn the sum."""

import horovod.tensorflow as hvd
import tensorflow as tf

hvd.init()
total = hvd.allreduce(tf.constant(hvd.rank() + 1), op=hvd.Sum)
print(f"process {hvd.rank()} of {hvd.size()}: the sum is {total.numpy()}", flush=True)
