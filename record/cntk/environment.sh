#!/bin/sh
# Makes the environment in which CNTK 2.7 runs, on x86-64 Linux: environment.sh FOLDER. Its Python is FOLDER/python.
set -eu
prefix=$(realpath -m "$1")

micromamba create -y -p "$prefix" -c conda-forge python=3.6 pip openmpi=3.1.0
"$prefix/bin/python" -m pip install -r "$(dirname "$0")/requirements.txt"

# CNTK links against OpenMPI 1.10 by name, and calls it only to train on several machines.
ln -sf libmpi.so "$prefix/lib/libmpi.so.12"
ln -sf libmpi_cxx.so "$prefix/lib/libmpi_cxx.so.1"

cat > "$prefix/python" <<END
#!/bin/sh
LD_LIBRARY_PATH="$prefix/lib" OMP_NUM_THREADS=1 exec "$prefix/bin/python" "\$@"
END
chmod +x "$prefix/python"
"$prefix/python" -c 'import cntk; print(cntk.__version__)'
