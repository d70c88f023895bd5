#include "daemon/store/records.h"

#include "common/limits.h"
#include "daemon/store/block.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <sys/stat.h>
#include <xxhash.h>

#define WAL_FILE RECORDS_FILE "-wal"

/* SQLite does not checksum its header, so the version is there twice: as user_version, and added to this in
 * application_id. A changed byte makes them disagree. */
#define APPLICATION_ID 0x636f6f00

/* The write-ahead file is written out once and then reused, so a commit's sync has no size or block to
 * record. A small commit takes one frame of a little over 4 KiB: one in about 400 waits for a checkpoint. */
#define WAL_BYTES (2 * MIB)
#define CHECKPOINT_FRAMES 448

/* What deleting a row costs beside its bytes, for the budget of a trim. */
#define ROW_COST_BYTES 128

enum {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_INSERT,
    SQL_SIZES,
    SQL_DELETE,
    SQL_SELECT,
    SQL_COUNT
};

static const char *const sql[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN",
    [SQL_COMMIT] = "COMMIT",
    [SQL_ROLLBACK] = "ROLLBACK",
    [SQL_INSERT] = "INSERT OR REPLACE INTO records (number, checksum, bytes) VALUES (?, ?, ?)",
    [SQL_SIZES] = "SELECT number, length(bytes) FROM records WHERE number < ? ORDER BY number",
    [SQL_DELETE] = "DELETE FROM records WHERE number < ?",
    [SQL_SELECT] = "SELECT number, checksum, bytes FROM records WHERE number >= ? ORDER BY number",
};

struct Records {
    char *directory;
    sqlite3 *db;
    sqlite3_stmt *statements[SQL_COUNT];
    int wal_frames;
};

G_DEFINE_AUTOPTR_CLEANUP_FUNC(sqlite3_stmt, sqlite3_finalize)

static int to_errno(Records *records, int code) {
    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_TOOBIG:
    case SQLITE_ERROR: /* our statements are right, so the schema is not */
        return FILE_DAMAGED;
    case SQLITE_FULL:
        return -ENOSPC;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_BUSY:
        return -EBUSY;
    case SQLITE_READONLY:
        return -EROFS;
    default:
        return sqlite3_system_errno(records->db) == EDQUOT ? -EDQUOT : -EIO;
    }
}

static int execute(Records *records, const char *text) {
    return to_errno(records, sqlite3_exec(records->db, text, NULL, NULL, NULL));
}

static int run(Records *records, int statement) {
    int r = to_errno(records, sqlite3_step(records->statements[statement]));
    sqlite3_reset(records->statements[statement]);
    return r;
}

static int query_number(Records *records, const char *text, int64_t *ret_number) {
    g_autoptr(sqlite3_stmt) statement = NULL;
    int code = sqlite3_prepare_v2(records->db, text, -1, &statement, NULL);
    if (code == SQLITE_OK)
        code = sqlite3_step(statement);
    if (code != SQLITE_ROW)
        return code == SQLITE_DONE ? FILE_DAMAGED : to_errno(records, code);
    *ret_number = sqlite3_column_int64(statement, 0);
    return 0;
}

/* Setting this hook also turns off the checkpoints that SQLite would make within a commit. */
static int on_commit(void *userdata, sqlite3 *db, const char *name, int wal_frames) {
    ((Records *)userdata)->wal_frames = wal_frames;
    return SQLITE_OK;
}

static int connect_to(const char *directory, Records **ret_records) {
    g_autoptr(Records) records = g_new0(Records, 1);
    records->directory = g_strdup(directory);
    g_autofree char *path = g_build_filename(directory, RECORDS_FILE, NULL);
    int r = to_errno(records,
                     sqlite3_open_v2(path, &records->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
    if (r < 0)
        return r;

    /* Closing must not write: the files may be damaged or newer, and the write-ahead file is to be kept. */
    sqlite3_db_config(records->db, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_wal_hook(records->db, on_commit, records);
    r = execute(records, "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL;"
                         "PRAGMA secure_delete = OFF; PRAGMA cache_size = 32; PRAGMA cell_size_check = ON;"
                         "PRAGMA temp_store = MEMORY; PRAGMA journal_size_limit = 16777216");
    if (r < 0)
        return r;
    *ret_records = g_steal_pointer(&records);
    return 0;
}

int records_create(const char *directory) {
    /* SQLite would make it readable by all. The write-ahead file takes its mode from this one. */
    int fd = file_open(directory, RECORDS_FILE, O_WRONLY | O_CREAT | O_EXCL);
    if (fd < 0)
        return fd;
    close(fd);

    g_autoptr(Records) records = NULL;
    int r = connect_to(directory, &records);
    if (r < 0)
        return r;
    g_autofree char *schema =
        g_strdup_printf("PRAGMA page_size = 4096; PRAGMA journal_mode = OFF; BEGIN;"
                        "PRAGMA application_id = %d; PRAGMA user_version = %d;"
                        "CREATE TABLE records (number INTEGER PRIMARY KEY, checksum INTEGER, bytes BLOB);"
                        "COMMIT; PRAGMA journal_mode = WAL; SELECT count(*) FROM records",
                        APPLICATION_ID + STORE_FORMAT_VERSION, STORE_FORMAT_VERSION);
    return execute(records, schema);
}

/* SQLite would quietly create a missing write-ahead file, delete that of an empty database, and fall back to
 * reading only if it may not write or if one of these two header bytes is not WAL's. */
static int check_files(const char *directory) {
    AUTO_CLOSE int fd = file_open(directory, RECORDS_FILE, O_RDWR);
    if (fd < 0)
        return fd;
    AUTO_CLOSE int wal_fd = file_open(directory, WAL_FILE, O_RDWR);
    if (wal_fd < 0 && wal_fd != -ENOENT)
        return wal_fd;

    uint8_t versions[2];
    int r = file_read(fd, 18, versions, sizeof versions);
    if (r < 0)
        return r;
    return versions[0] == 2 && versions[1] == 2 ? 0 : FILE_DAMAGED;
}

int records_open(const char *directory, Records **ret_records) {
    g_autoptr(Records) records = NULL;
    int64_t application = 0, version = 0;
    int r = check_files(directory);
    if (r >= 0)
        r = connect_to(directory, &records);
    if (r >= 0)
        r = query_number(records, "PRAGMA application_id", &application);
    if (r >= 0)
        r = query_number(records, "PRAGMA user_version", &version);
    if (r < 0)
        return r;
    if (application != APPLICATION_ID + version)
        return FILE_DAMAGED;
    if (version > STORE_FORMAT_VERSION)
        return FILE_TOO_NEW;

    for (int i = 0; i < SQL_COUNT; i++) {
        r = to_errno(records, sqlite3_prepare_v2(records->db, sql[i], -1, &records->statements[i], NULL));
        if (r < 0)
            return r;
    }
    *ret_records = g_steal_pointer(&records);
    return 0;
}

void records_free(Records *records) {
    if (!records)
        return;
    for (int i = 0; i < SQL_COUNT; i++)
        sqlite3_finalize(records->statements[i]);
    sqlite3_close(records->db);
    g_free(records->directory);
    g_free(records);
}

static int64_t checksum(uint64_t number, const void *bytes, size_t size) {
    return (int64_t)XXH3_64bits_withSeed(bytes, size, number);
}

int records_load(Records *records, uint64_t first, RecordsVisit visit, void *userdata) {
    /* The rows' checksums do not cover SQLite's own pages, whose damage would show only on a later write. */
    int64_t sound = 0;
    int r = query_number(records, "SELECT quick_check = 'ok' FROM pragma_quick_check(1)", &sound);
    if (r < 0 || !sound)
        return r < 0 ? r : FILE_DAMAGED;

    sqlite3_stmt *select = records->statements[SQL_SELECT];
    sqlite3_bind_int64(select, 1, (int64_t)first);
    int code = SQLITE_DONE;
    while (r >= 0 && (code = sqlite3_step(select)) == SQLITE_ROW) {
        uint64_t number = sqlite3_column_int64(select, 0);
        const uint8_t *bytes = sqlite3_column_blob(select, 2);
        size_t size = sqlite3_column_bytes(select, 2);
        if (!bytes && sqlite3_errcode(records->db) == SQLITE_NOMEM)
            r = -ENOMEM;
        else if (sqlite3_column_int64(select, 1) != checksum(number, bytes, size))
            r = FILE_DAMAGED;
        else
            r = visit(userdata, number, bytes, size);
    }
    if (r >= 0)
        r = to_errno(records, code);
    sqlite3_reset(select);
    return r;
}

int records_settle(Records *records) {
    static uint8_t zeros[64 * KIB];
    AUTO_CLOSE int fd = file_open(records->directory, WAL_FILE, O_WRONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return fd < 0 ? fd : file_errno();

    /* SQLite ignores zeros after its last frame. They only buy speed, so a full disk may refuse them. */
    for (uint64_t offset = status.st_size; offset < WAL_BYTES; offset += sizeof zeros)
        if (file_write(fd, offset, zeros, sizeof zeros) < 0)
            break;
    return file_sync(fd);
}

int records_begin(Records *records) {
    return run(records, SQL_BEGIN);
}

int records_append(Records *records, uint64_t number, GBytes *bytes) {
    size_t size;
    const void *data = g_bytes_get_data(bytes, &size);
    sqlite3_stmt *insert = records->statements[SQL_INSERT];
    sqlite3_bind_int64(insert, 1, (int64_t)number);
    sqlite3_bind_int64(insert, 2, checksum(number, data, size));
    int r = to_errno(records, sqlite3_bind_blob64(insert, 3, data, size, SQLITE_STATIC));
    return r < 0 ? r : run(records, SQL_INSERT);
}

int records_trim(Records *records, uint64_t first, uint64_t budget_bytes) {
    sqlite3_stmt *sizes = records->statements[SQL_SIZES];
    sqlite3_bind_int64(sizes, 1, (int64_t)first);
    uint64_t spent_bytes = 0;
    int code;
    while ((code = sqlite3_step(sizes)) == SQLITE_ROW && spent_bytes < budget_bytes)
        spent_bytes += ROW_COST_BYTES + sqlite3_column_int64(sizes, 1);
    int64_t keep = code == SQLITE_ROW ? sqlite3_column_int64(sizes, 0) : (int64_t)first;
    int r = to_errno(records, code);
    sqlite3_reset(sizes);
    if (r < 0 || spent_bytes == 0)
        return r;

    sqlite3_bind_int64(records->statements[SQL_DELETE], 1, keep);
    r = run(records, SQL_DELETE);
    return r < 0 ? r : code == SQLITE_ROW;
}

int records_end(Records *records, int result) {
    if (result >= 0)
        result = run(records, SQL_COMMIT);
    if (result >= 0)
        return 0;

    if (!sqlite3_get_autocommit(records->db))
        run(records, SQL_ROLLBACK);
    /* On a full disk, starting the write-ahead file over may be all the room that the next try needs. */
    sqlite3_wal_checkpoint_v2(records->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
    return result;
}

void records_checkpoint(Records *records) {
    if (records->wal_frames < CHECKPOINT_FRAMES)
        return;
    records->wal_frames = 0;
    sqlite3_wal_checkpoint_v2(records->db, NULL, SQLITE_CHECKPOINT_PASSIVE, NULL, NULL);
}
