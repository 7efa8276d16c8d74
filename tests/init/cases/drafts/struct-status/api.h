typedef enum { FS_SUCCESS, FS_INTERNAL_ERROR, FS_INVALID_VALUE } fs_code;
typedef struct {
    fs_code err;
    int detail;
} fs_status;

fs_status fs_sync(int descriptor);
