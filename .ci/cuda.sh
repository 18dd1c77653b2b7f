# Installs ptxas, nvdisasm and the stub of the driver that `cust` links against. Source it.
cuda=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright/cuda-13.0
if [[ ! -x $cuda/bin/nvdisasm ]]; then
    micromamba create --quiet --yes --prefix "$cuda" --channel conda-forge \
        cuda-{nvcc-tools,cuobjdump,nvdisasm,driver-dev_linux-64,cudart-dev_linux-64}=13.0
fi
export PATH=$PATH:$cuda/bin CUDA_LIBRARY_PATH=$cuda
