# Installs cuBLASLt and cuDNN in $peers/lib, with the stub of the driver that they load. Source it after cuda.sh.
peers=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright/peers-13.0
if [[ ! -e $peers/lib/libcuda.so.1 ]]; then
    micromamba create --quiet --yes --prefix "$peers" --channel conda-forge --no-deps \
        cuda-{nvrtc,version}=13.0 libcublas=13.1 libcudnn=9.20
    ln -sf "$cuda/targets/x86_64-linux/lib/stubs/libcuda.so" "$peers/lib/libcuda.so.1"
fi
