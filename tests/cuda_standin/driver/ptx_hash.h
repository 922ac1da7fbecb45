// The name under which a module's files are stored: the FNV-1a hash of its PTX.
#pragma once

static inline unsigned long ptx_hash(const char* ptx) {
    unsigned long hash = 0xcbf29ce484222325;
    for (; *ptx; ptx++) hash = (hash ^ (unsigned char)*ptx) * 0x100000001b3;
    return hash;
}
