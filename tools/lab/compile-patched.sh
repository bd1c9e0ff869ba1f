#!/bin/sh
# Runs inside a private Debian root. Installs a PostgreSQL 18, with DWARF, whose layouts and
# constants differ from the release's as a developer's patched build would.
set -eu

sed -n 's/^deb /deb-src /p' /etc/apt/sources.list >/etc/apt/sources.list.d/source.list
apt-get update
mkdir /tmp/source
cd /tmp/source
apt-get source --download-only --only-source postgresql-18
tar -xf postgresql-18_*.orig.tar.* --strip-components=1

# Moves every field of the handle.
handle=src/include/storage/aio_internal.h
sed -i '/^struct PgAioHandle$/,/^{$/ s/^{$/{\n\tuint64 lab_extra_field;/' $handle
grep -q lab_extra_field $handle

# Events are numbered in alphabetical order, so this renumbers DataFileRead.
events=src/backend/utils/activity/wait_event_names.txt
sed -i 's/^DATA_FILE_PREFETCH\t/DATA_FILE_LAB\t"Never waited for."\n&/' $events
grep -q DATA_FILE_LAB $events

./configure --prefix=/usr/local/pgsql --enable-debug --enable-dtrace --with-liburing \
    --without-icu --without-readline --without-zlib
make -s -j"$(nproc)"
for part in . contrib/pg_buffercache contrib/pg_prewarm; do
    make -s -C $part install
done

# The same server again, at a fixed address.
rm src/backend/postgres
make -s -C src/backend postgres LDFLAGS_EX=-no-pie
cp src/backend/postgres /usr/local/pgsql/bin/postgres-not-pie
rm -rf /tmp/source
