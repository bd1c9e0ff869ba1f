#include "binary.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define MAX_SECTION_BYTES (UINT64_C(64) << 20)
#define MAX_SECTIONS 4096

#ifdef __aarch64__
#define THIS_MACHINE EM_AARCH64
#else
#define THIS_MACHINE EM_X86_64
#endif

static bool is_for_this_machine(struct binary *binary)
{
    const GElf_Ehdr *header = &binary->header;
    return header->e_ident[EI_CLASS] == ELFCLASS64 && header->e_ident[EI_DATA] == ELFDATA2LSB &&
           header->e_machine == THIS_MACHINE && header->e_shnum > 0 &&
           header->e_shnum <= MAX_SECTIONS && header->e_phnum != PN_XNUM;
}

struct binary *binary_open(int fd)
{
    struct binary *binary = xalloc(1, sizeof(*binary));
    binary->fd = fd;

    /* Checked before libelf allocates by it. Read, not mapped: the owner could change the file. */
    elf_version(EV_CURRENT);
    if (pread(fd, &binary->header, sizeof(binary->header), 0) == sizeof(binary->header) &&
        is_for_this_machine(binary))
        binary->elf = elf_begin(fd, ELF_C_READ, NULL);
    if (binary->elf && binary_symbol(binary, "PostmasterPid", NULL) &&
        binary_symbol(binary, "MyBEEntry", NULL))
        return binary;
    binary_close(binary);
    return NULL;
}

void binary_close(struct binary *binary)
{
    if (!binary)
        return;
    elf_end(binary->elf);
    close(binary->fd);
    free(binary);
}

int binary_fd(const struct binary *binary)
{
    return binary->fd;
}

static Elf_Data *bounded_data(Elf_Scn *section, GElf_Shdr *header)
{
    if (!section || !gelf_getshdr(section, header) || header->sh_size > MAX_SECTION_BYTES ||
        header->sh_flags & SHF_COMPRESSED)
        return NULL;
    Elf_Data *data = elf_getdata(section, NULL);
    return data && data->d_buf ? data : NULL;
}

/* NULL unless the offset starts a terminated text. */
static const char *text_at(const Elf_Data *texts, size_t offset)
{
    if (!texts || offset >= texts->d_size || ((char *)texts->d_buf)[texts->d_size - 1] != '\0')
        return NULL;
    return (const char *)texts->d_buf + offset;
}

Elf_Data *binary_section(struct binary *binary, const char *name, GElf_Shdr *header)
{
    GElf_Shdr own_header;
    header = header ? header : &own_header;
    Elf_Data *names = bounded_data(elf_getscn(binary->elf, binary->header.e_shstrndx), header);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(binary->elf, section));) {
        const char *found = gelf_getshdr(section, header) ? text_at(names, header->sh_name) : NULL;
        if (found && strcmp(found, name) == 0)
            return bounded_data(section, header);
    }
    return NULL;
}

static uint64_t find_symbol(struct binary *binary, const char *table, const char *name,
                            uint64_t *bytes)
{
    GElf_Shdr header;
    Elf_Data *symbols = binary_section(binary, table, &header);
    if (!symbols)
        return 0;
    Elf_Data *names = bounded_data(elf_getscn(binary->elf, header.sh_link), &header);
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *found = text_at(names, symbol.st_name);
        if (found && symbol.st_shndx != SHN_UNDEF && strcmp(found, name) == 0) {
            if (bytes)
                *bytes = symbol.st_size;
            return symbol.st_value;
        }
    }
    return 0;
}

uint64_t binary_symbol(struct binary *binary, const char *name, uint64_t *bytes)
{
    uint64_t address = find_symbol(binary, ".dynsym", name, bytes);
    return address ? address : find_symbol(binary, ".symtab", name, bytes);
}

uint64_t binary_code_offset(struct binary *binary, uint64_t address)
{
    GElf_Phdr segment;
    for (int i = 0; address && i < binary->header.e_phnum; i++) {
        if (gelf_getphdr(binary->elf, i, &segment) && segment.p_type == PT_LOAD &&
            segment.p_flags & PF_X && address - segment.p_vaddr < segment.p_filesz)
            return address - segment.p_vaddr + segment.p_offset;
    }
    return 0;
}

uint64_t binary_entry_offset(struct binary *binary, uint64_t address)
{
    /* The kernel single-steps endbr64, at ten times the cost of the push that it emulates. */
    static const unsigned char endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    unsigned char code[sizeof(endbr64)];
    uint64_t offset = binary_code_offset(binary, address);
    bool skip = THIS_MACHINE == EM_X86_64 && offset &&
                pread(binary->fd, code, sizeof(code), (off_t)offset) == sizeof(code) &&
                memcmp(code, endbr64, sizeof(code)) == 0;
    return skip ? offset + sizeof(endbr64) : offset;
}

/* `postgres --version` prints "postgres (PostgreSQL) 18.6". */
static void find_version(struct binary *binary, struct server_record *record)
{
    static const char prefix[] = "postgres (PostgreSQL) ";
    Elf_Data *constants = binary_section(binary, ".rodata", NULL);
    const char *found =
        constants ? memmem(constants->d_buf, constants->d_size, prefix, strlen(prefix)) : NULL;
    if (!found)
        return;
    found += strlen(prefix);
    size_t left = constants->d_size - (size_t)(found - (const char *)constants->d_buf);
    for (size_t i = 0; i < MIN(left, sizeof(record->version) - 1) && found[i] > ' '; i++)
        record->version[i] = found[i];
    record->major_version = (__u16)strtol(record->version, NULL, 10);
}

void binary_identify(struct binary *binary, struct server_record *record)
{
    find_version(binary, record);

    Elf_Data *notes = binary_section(binary, ".note.gnu.build-id", NULL);
    GElf_Nhdr note;
    size_t name_at, id_at;
    if (!notes || gelf_getnote(notes, 0, &note, &name_at, &id_at) == 0)
        return;
    for (size_t i = 0; i < MIN(note.n_descsz, sizeof(record->build_id) / 2 - 1); i++)
        snprintf(record->build_id + 2 * i, 3, "%02x", ((unsigned char *)notes->d_buf)[id_at + i]);
}
