/* Check mode's functions. With CUSHIM_CHECK set, a report of a mistake is a false alarm. */
#include "torture.h"

static _Atomic uint64_t notes;

static void hear(const char *report, void *data)
{
    EXPECT(data == &notes);
    EXPECT_MSG(!cushim_report_is_error(), "check mode reported: %s", report);
    notes++;
    release_any(); /* a handler may use cushim */
}

bool is_checked(void)
{
    const char *mode = getenv("CUSHIM_CHECK");
    return mode && *mode && strcmp(mode, "0") != 0;
}

void listen_to_reports(void)
{
    cushim_set_report_handler(hear, &notes);
}

void report_what_is_live(const struct bench *bench)
{
    uint64_t before = notes;
    if (cushim_wants_frames())
        cushim_set_frame(__FILE__, (int)random_below(4), random_below(2) ? __func__ : NULL);
    make_memory(bench);
    listen_to_reports();
    cushim_report_live();
    cushim_set_frame(NULL, 0, NULL);
    EXPECT_EQ(notes > before, is_checked()); /* the bench's stream, at least, is live */

    cushim_clear_error();
    EXPECT(!*cushim_last_error() && !cushim_last_library_status());
}
