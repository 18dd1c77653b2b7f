/* Makes PyTorch's CPU tensors reach tvm-ffi as CUDA tensors, by the route that real ones take. */
#include <dlpack/dlpack.h>

static const DLPackExchangeAPI *original;
static DLPackExchangeAPI pretence;
void *current_stream;

static int relabelled(void *object, DLManagedTensorVersioned **out) {
    int status = original->managed_tensor_from_py_object_no_sync(object, out);
    if (status == 0) (*out)->dl_tensor.device = (DLDevice){kDLCUDA, 0};
    return status;
}

static int stream_of(DLDeviceType type, int32_t id, void **out) {
    *out = current_stream;
    return 0;
}

const DLPackExchangeAPI *pretend(const DLPackExchangeAPI *of_pytorch) {
    original = of_pytorch;
    pretence = *of_pytorch;
    pretence.managed_tensor_from_py_object_no_sync = relabelled;
    pretence.current_work_stream = stream_of;
    return &pretence;
}
