typedef struct window *gxw_window;
typedef enum { GXW_OK, GXW_ERROR } gxw_status;
gxw_status gxw_open(gxw_window *window);
gxw_status gxw_move(gxw_window window, int x, int y);
gxw_status gxw_close(gxw_window window);
