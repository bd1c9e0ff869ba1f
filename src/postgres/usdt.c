/*
 * USDT notes are read here because libbpf refuses a whole probe if one site has an argument that
 * it cannot parse, as buffer__read__done has from PostgreSQL 18 on.
 */
#include "binary.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define STAPSDT_NOTE_TYPE 3
#define NO_REGISTER (-1)

static bool take(const char **text, char expected)
{
    bool found = **text == expected;
    *text += found;
    return found;
}

static bool take_number(const char **text, __s64 *number)
{
    char *end;
    *number = strtoll(*text, &end, 0);
    bool found = end != *text;
    *text = end;
    return found;
}

#ifdef __aarch64__

/* Returns the register's offset in pt_regs. */
static int take_register(const char **text)
{
    __s64 number = 31;
    if (strncmp(*text, "sp", 2) == 0)
        *text += 2;
    else if (!(take(text, 'x') || take(text, 'w')) || !take_number(text, &number))
        return NO_REGISTER;
    return number >= 0 && number <= 31 ? (int)number * 8 : NO_REGISTER;
}

/* 12, x3, [sp] or [x19, 8] */
static bool take_operand(const char **text, struct usdt_argument *argument)
{
    if (take_number(text, &argument->value))
        return true;
    bool in_memory = take(text, '[');
    int base = take_register(text);
    argument->kind = in_memory ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
    argument->base_register = (__u16)base;
    if (in_memory && take(text, ',') && !take_number(text, &argument->value))
        return false;
    return base != NO_REGISTER && (!in_memory || take(text, ']'));
}

#else

/* In the order of pt_regs, with the names of their 8, 4, 2 and 1 low bytes. */
static const char *const registers[] = {
    " r15 r15d r15w r15b ",    " r14 r14d r14w r14b ", " r13 r13d r13w r13b ",
    " r12 r12d r12w r12b ",    " rbp ebp bp bpl ",     " rbx ebx bx bl ",
    " r11 r11d r11w r11b ",    " r10 r10d r10w r10b ", " r9 r9d r9w r9b ",
    " r8 r8d r8w r8b ",        " rax eax ax al ",      " rcx ecx cx cl ",
    " rdx edx dx dl ",         " rsi esi si sil ",     " rdi edi di dil ",
    [19] = " rsp esp sp spl ",
};

/* Returns the register's offset in pt_regs. */
static int take_register(const char **text)
{
    if (!take(text, '%'))
        return NO_REGISTER;
    int length = 0;
    while (length < 5 && isalnum((unsigned char)(*text)[length]))
        length++;
    char name[8];
    snprintf(name, sizeof(name), " %.*s ", length, *text);
    *text += length;
    for (size_t i = 0; i < LENGTH_OF(registers); i++) {
        if (registers[i] && strstr(registers[i], name))
            return (int)i * 8;
    }
    return NO_REGISTER;
}

/* $1, %eax, -8(%rbp) or 4(%rax,%rdx,8) */
static bool take_operand(const char **text, struct usdt_argument *argument)
{
    if (take(text, '$'))
        return take_number(text, &argument->value);
    take_number(text, &argument->value);
    bool in_memory = take(text, '(');
    int base = take_register(text);
    argument->kind = in_memory ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
    argument->base_register = (__u16)base;
    if (in_memory && take(text, ',')) {
        int index = take_register(text);
        __s64 scale = 1;
        if (index == NO_REGISTER || (take(text, ',') && !take_number(text, &scale)))
            return false;
        argument->index_register = (__u16)index;
        argument->index_scale = (__u8)scale;
    }
    return base != NO_REGISTER && (!in_memory || take(text, ')'));
}

#endif

/* Each is SIZE@OPERAND, the size negative if signed. An operand can hold a space, but no '@'. */
void usdt_parse_arguments(const char *text, struct usdt_note *note)
{
    note->argument_count = 0;
    for (const char *at = strchr(text, '@'); at && note->argument_count < MAX_USDT_ARGUMENTS;
         at = strchr(at + 1, '@')) {
        struct usdt_argument argument = {0};
        const char *operand = at + 1;
        bool sized = at > text && strchr("1248", at[-1]);
        if (sized && take_operand(&operand, &argument) && (*operand == ' ' || *operand == '\0'))
            argument.bytes = (__u8)(at[-1] - '0');
        note->arguments[note->argument_count++] = argument;
    }
}

/* A note holds three addresses, then the provider, the name and the arguments. */
static bool parse_note(struct binary *binary, const char *body, size_t bytes, const char *name,
                       struct usdt_note *note)
{
    const char *texts[3];
    size_t at = 3 * sizeof(uint64_t);
    for (size_t i = 0; i < LENGTH_OF(texts); i++) {
        if (at >= bytes || !memchr(body + at, '\0', bytes - at))
            return false;
        texts[i] = body + at;
        at += strlen(texts[i]) + 1;
    }
    if (strcmp(texts[0], "postgresql") != 0 || strcmp(texts[1], name) != 0)
        return false;

    uint64_t address;
    memcpy(&address, body, sizeof(address));
    note->file_offset = binary_code_offset(binary, address);
    usdt_parse_arguments(texts[2], note);
    return note->file_offset != 0;
}

size_t usdt_find(struct binary *binary, const char *name,
                 struct usdt_note notes[MAX_SITES_OF_PROBE])
{
    Elf_Data *section = binary_section(binary, ".note.stapsdt", NULL);
    size_t count = 0, at = 0, name_at, body_at;
    GElf_Nhdr note;
    while (section && count < MAX_SITES_OF_PROBE &&
           (at = gelf_getnote(section, at, &note, &name_at, &body_at)) != 0) {
        const char *body = (const char *)section->d_buf + body_at;
        count += note.n_type == STAPSDT_NOTE_TYPE &&
                 parse_note(binary, body, note.n_descsz, name, &notes[count]);
    }
    return count;
}
