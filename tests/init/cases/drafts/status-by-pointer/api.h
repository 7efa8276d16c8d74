/* The status is an integer that also serves for other things, and errors are negative. */
typedef int px_int;
typedef unsigned px_bool;
typedef struct px_context *px_context;
typedef enum { PX_LINK_OK, PX_LINK_FAILED } px_link_state;

#define PX_SUCCESS 0
#define PX_DEVICE_NOT_FOUND (-1)
#define PX_FORMAT_NOT_SUPPORTED (-2)
#define PX_OUT_OF_HOST_MEMORY (-6)
#define PX_INVALID_VALUE (-30)
#define PX_INVALID_OPERATION (-59)
#define PX_QUERY_ERROR 0x1000

px_int pxCountDevices(unsigned *count);
px_context pxCreateContext(int device, px_int *errcode_ret);
px_int pxReleaseContext(px_context context);
void pxOpenDefault(px_context *context);
px_link_state pxLink(px_context context);
px_int pxIsBusy(px_context context);
px_bool pxExtent(px_context context, px_int *max_error);
