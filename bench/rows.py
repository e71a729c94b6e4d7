"""Every row of the benchmark, by name."""

from bench.cliffs import CLIFFS
from bench.convolutions import CONVOLUTIONS
from bench.resnet import RESNET
from bench.sweep import SWEEP
from bench.workloads import SUITE

#: These also run on the peers with their heap kept, and are set against the floor.
MAIN = {workload.name: workload for workload in SUITE + SWEEP}
FURTHER = {workload.name: workload for workload in CLIFFS + RESNET}
#: oneDNN is their only peer.
AGAINST_ONEDNN = {workload.name: workload for workload in CONVOLUTIONS}
WORKLOADS = MAIN | FURTHER | AGAINST_ONEDNN
