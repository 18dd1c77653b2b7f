# Installs a CPU build of PyTorch and the tools for the Python package. Source it.
python=${XDG_CACHE_HOME:-$HOME/.cache}/tilewright/pytorch-2.13
if [[ ! -x $python/bin/ruff ]]; then
    # The newest for which conda-forge has the torchvision that timm needs.
    micromamba create --quiet --yes --prefix "$python" --channel conda-forge pytorch-cpu=2.13 'torchvision=*=cpu*' pip
    "$python/bin/pip" install --quiet --root-user-action=ignore \
        'apache-tvm-ffi==0.1.*' cffi 'maturin==1.*' mypy numpy pytest 'ruff==0.14.*' 'timm==1.*' 'transformers==5.*'
fi
# Only these, since the folder also has programs that would hide the system's.
mkdir -p "$python/tools"
ln -sf "$python"/bin/{maturin,mypy,pip,pytest,python,ruff} "$python/tools"
export PATH=$python/tools:$PATH
