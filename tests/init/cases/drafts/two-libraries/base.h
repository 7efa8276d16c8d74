typedef enum { GX_OK, GX_ERROR } gx_status;
gx_status gxStart(void);
