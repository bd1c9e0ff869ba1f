/* The probes' reading of a relation's file name, judged by a regular expression. */
#include "fuzz.h"

#include <linux/types.h>
#include <regex.h>

#include "../../bpf/file_names.h"

static regex_t relation_file;

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    int error = regcomp(&relation_file, "^(t[0-9]+_)?([0-9]{1,10})([._].*)?$", REG_EXTENDED);
    assert(error == 0);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    struct name_scan scan = {0};
    memcpy(scan.name, data, MIN(bytes, NAME_BYTES - 1));
    __u32 at = 0;
    while (scan_name_step(at, &scan) == 0)
        at++;
    assert(at <= strlen(scan.name));

    regmatch_t parts[3];
    if (regexec(&relation_file, scan.name, LENGTH_OF(parts), parts, 0) == 0) {
        assert(scan.digits && at == (__u32)parts[2].rm_eo);
        assert(scan.number == (__u32)strtoull(scan.name + parts[2].rm_so, NULL, 10));
        assert((scan.temporary != 0) == (parts[1].rm_so == 0));
    }
    return 0;
}
