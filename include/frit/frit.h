#pragma once

// The whole public API.

#include "frit/attention.h"
#include "frit/batching.h"
#include "frit/composite.h"
#include "frit/contraction.h"
#include "frit/convolution.h"
#include "frit/device.h"
#include "frit/dtype.h"
#include "frit/error.h"
#include "frit/function.h"
#include "frit/fusion.h"
#include "frit/gradient.h"
#include "frit/graph.h"
#include "frit/length.h"
#include "frit/ops.h"
#include "frit/program.h"
#include "frit/runtime.h"
#include "frit/scalar.h"
#include "frit/schedule.h"
#include "frit/shape.h"
#include "frit/tensor.h"
