/* The least that passes for a server, to seed fuzz_binary. DWARF is read only in units so named. */

int PostmasterPid;
const char version[] = "postgres (PostgreSQL) 18.6\n";

typedef enum BackendType {
    B_INVALID,
    B_BACKEND,
    B_WAL_SENDER,
    B_CHECKPOINTER
} BackendType;

typedef struct PgBackendStatus {
    int st_changecount;
    enum {
        STATE_IDLE,
        STATE_RUNNING
    } st_state;
    char *st_activity_raw;
} PgBackendStatus;

typedef struct PgAioHandle {
    char op;
    union {
        struct {
            int fd;
            long offset;
        } read;
    } op_data;
} PgAioHandle;

typedef union PGAlignedBlock {
    char data[8192];
} PGAlignedBlock;

PgBackendStatus *MyBEEntry;

int main(void)
{
    __asm__("1: nop\n"
            ".pushsection .note.stapsdt, \"\", \"note\"\n"
            ".balign 4\n"
            ".4byte 8, 3f - 2f, 3\n"
            ".asciz \"stapsdt\"\n"
            "2: .8byte 1b, 0, 0\n"
            ".asciz \"postgresql\", \"buffer__read__done\", \"-4@%eax 4@8(%rbp) 1@$1\"\n"
            "3: .balign 4\n"
            ".popsection");
    return PostmasterPid;
}
