/* What the parts of the examination share. */
#ifndef CUSHIM_DOCTOR_EXAM_H
#define CUSHIM_DOCTOR_EXAM_H

#include "doctor/doctor.h"
#include "support/value.h"

/* A machine that only builds has no driver, so not everything amiss is a problem. */
enum verdict { VERDICT_OK, VERDICT_WARNING, VERDICT_PROBLEM };

struct exam {
    struct arena *arena;
    FILE *out;
    const json_t *spec;
    const struct strings *folders;
    long header_version; /* 0 until the headers have been read */
    size_t problems;
};

void exam_report(struct exam *exam, const char *subject, enum verdict verdict, const char *format,
                 ...) PRINTF_LIKE(4, 5);
/* Adds lines under the latest report. */
void exam_detail(struct exam *exam, const char *format, ...) PRINTF_LIKE(2, 3);
/* 12090 is "12.9". */
const char *exam_version(struct exam *exam, long version);

void examine_libclang(struct exam *exam);
void examine_headers(struct exam *exam);
void examine_driver(struct exam *exam);

#endif
