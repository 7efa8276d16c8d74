/* The state that the steps of header_read share. In order:
 *
 *   companions.c copies the headers that the output will not include
 *   parse.c      parses the headers
 *   scan.c       lists their files, macros and declarations
 *   survey.c     describes those files, for a caller that has no spec yet
 *   libc.c       tells which of those files are the C library's
 *   probe.c      parses them again, in per-thread mode, to learn what each name evaluates to
 *   ahead.c      lets that parse start early
 *   names.c      finds the public name of each function
 *   functions.c, constants.c, entities.c and types.c turn the library's share into JSON
 *   origins.c    with guards.c, adds what it takes to declare that share again
 */
#ifndef CUSHIM_HEADER_READER_H
#define CUSHIM_HEADER_READER_H

#include "header/header.h"
#include "support/table.h"
#include "support/value.h"

#include <clang-c/Index.h>

struct source_file {
    const char *text; /* NULL until source_text is asked for it */
    size_t size;
    CXFile handle;
    json_t *survey; /* its item in header->sources, if those were asked for */
    bool listed;    /* named in the request */
    bool near;      /* listed, or included by a near file as a part of the same package */
    bool own;       /* listed, or declares one of the library's functions */
    bool system;
    bool libc;
    const struct companion *companion; /* if this is the copy of one */
    struct guards *guards;             /* NULL until guard_around is asked */
};

enum macro_use { MACRO_UNCHECKED, MACRO_USABLE, MACRO_UNUSABLE };

/* A macro or a declaration at file scope. */
struct item {
    CXCursor cursor;
    enum CXCursorKind kind;
    const char *name;
    struct source_file *file;
    unsigned offset;

    enum macro_use use;  /* macros: whether a probe may expand it */
    const char *same_as; /* macros: the identifier that is its whole body, if any */
    bool empty;          /* macros */

    json_t *json;                 /* functions: set by start_functions */
    const char *public_name;      /* functions */
    struct strings aliases;       /* functions: further names that reach it */
    struct item *forwards;        /* functions: the exported one that this inline merely calls */
    const struct item *hidden_by; /* functions: the one that a macro gives its name to */
};

/* Starts as {0}. */
struct items {
    struct item **at;
    size_t count;
};

struct cursors {
    CXCursor *at;
    size_t count;
};

/* What a name evaluates to at the end of the headers. */
struct probe {
    const char *name;
    bool failed;
    CXCursor value, as_integer; /* the variables that it initialises */
    CXCursor function;          /* the one declared under this very name */
};

/* One run of the parser. */
struct parse {
    CXIndex index;
    struct strings arguments;
    const char *source;
    struct CXUnsavedFile *files; /* the copies of the companions, and room for `source` */
    size_t file_count;
    unsigned options;
    CXTranslationUnit unit; /* NULL if it failed */
    enum CXErrorCode code;
};

struct reader {
    struct arena *arena;
    struct diag *diag;
    const struct header_request *request;
    struct header *header;

    CXTranslationUnit unit;     /* of the first parse */
    const char *builtin_folder; /* or NULL */

    struct CXUnsavedFile *copies; /* of the request's companions */
    struct table files;           /* by unique id */
    struct source_file **surveyed;
    struct items macros, functions, variables, types;
    struct table macro_by_name, function_by_name, type_by_name;
    struct table probes;         /* by name */
    struct strings libc_headers; /* those that other files include, as they write them */

    struct table type_cache;   /* TYPE by libclang's type */
    struct table entities;     /* by declaration */
    struct table entity_names; /* those taken */
    struct entity *unfinished; /* records whose fields are still to be read */
    struct entity **reached;
    size_t reached_count;
};

/* parse.c */
#define PROBE_FILE "cushim-probes.c"
/* With the #include lines of the request as its source. */
struct parse parse_prepare(const struct reader *reader, bool probing);
/* Uses nothing but `parse`, so any thread may call it. */
void parse_run(struct parse *parse);
/* Reports the errors, and says whether there were none. Those in PROBE_FILE go to `on_line`. */
bool parse_check(struct reader *reader, const struct parse *parse,
                 void (*on_line)(void *context, unsigned line), void *context);

/* appendix.c */
#define APPENDIX_FILE "cushim-appendix.c"
void appendix_write(const struct reader *reader, struct text *source);
void appendix_read(struct reader *reader);

/* companions.c */
/* False after reporting one that cannot be read. */
bool companions_load(struct reader *reader);
void companions_write(const struct reader *reader, struct text *source);
/* The one whose copy has this path, or NULL. */
const struct companion *companion_of(const struct reader *reader, const char *path);

/* cursor.c */
const char *take_string(struct reader *reader, CXString string);
const char *cursor_name(struct reader *reader, CXCursor cursor);
struct cursors cursor_children(struct reader *reader, CXCursor cursor);
/* A null cursor if there is none. */
CXCursor cursor_last_child(CXCursor cursor);
/* Without its parentheses and implicit conversions. */
CXCursor cursor_bare(CXCursor expression);
bool cursor_is_defined(CXCursor function);
bool cursor_is_exported(CXCursor function);
/* The name that the linker sees. */
const char *cursor_symbol(struct reader *reader, CXCursor function);
/* The exported function to which an inline one merely hands its parameters, or a null cursor. */
CXCursor cursor_forwards_to(struct reader *reader, CXCursor function);

/* scan.c */
void scan_unit(struct reader *reader);
/* Where a cursor stands, or NULL if it is built into the compiler. */
struct source_file *cursor_file(struct reader *reader, CXCursor cursor, unsigned *offset);
const char *source_text(struct reader *reader, struct source_file *file);
/* Whether a function of this name, declared in this file, is the library's. */
bool is_library_function(const struct reader *reader, const struct source_file *file,
                         const char *name);
/* The same for a type, a constant or a variable. */
bool is_library_item(const struct reader *reader, const struct item *item);

/* survey.c */
void survey_inclusion(struct reader *reader, const struct item *directive, struct source_file *file,
                      bool quoted);
void survey_finish(struct reader *reader);

/* libc.c */
void note_libc(struct reader *reader, const struct item *directive, struct source_file *included);

/* macros.c */
bool macro_is_usable(struct reader *reader, struct item *macro);
/* Follows macros whose body is one identifier. */
const char *macro_resolve(struct reader *reader, const char *name);

/* probe.c */
struct probing *probe_choose(struct reader *reader);
/* What must follow the headers in the second parse. */
const char *probe_source(const struct probing *probing);
bool probe_read(struct probing *probing, const struct parse *parse);
/* NULL unless the name is an expression. */
const struct probe *probe_find(const struct reader *reader, const char *name);
/* The function that the name stands for in the second parse, or a null cursor. */
CXCursor probe_function(const struct reader *reader, const char *name);

/* names.c */
void name_functions(struct reader *reader);

/* functions.c */
/* Reads the signatures that will be needed, which can be done before the probes are. */
void start_functions(struct reader *reader);
void read_functions(struct reader *reader);
/* Why no shim can have a function's signature, or NULL. */
const char *signature_problem(const json_t *function);
void add_skipped(struct reader *reader, const char *name, const char *reason);

/* constants.c */
void read_constants(struct reader *reader);
/* Jansson's integers are signed, so a greater value becomes a string of digits. */
json_t *unsigned_value(struct reader *reader, unsigned long long value);

/* types.c; `hint` names the type if it has no name. */
json_t *read_type(struct reader *reader, CXType type, const char *hint);
/* The same, taking the names of a function type's parameters from the declaration. */
json_t *read_declared_type(struct reader *reader, CXType type, CXCursor declaration,
                           const char *hint);
/* Sets result, parameters, declarations and arguments. `names` are parameter declarations. */
void read_signature(struct reader *reader, json_t *object, CXType type, struct cursors names,
                    const char *hint);

/* entities.c: records, enums and typedefs, each read once, when it is first reached. */
json_t *reach_entity(struct reader *reader, CXCursor declaration, const char *hint);
void reach_library_entities(struct reader *reader);
/* Reads the fields of the records reached so far, and of those that they reach. */
void finish_records(struct reader *reader);
void list_entities(struct reader *reader);
bool is_reached(const struct reader *reader, CXCursor declaration);
void visit_entities(struct reader *reader, void (*visit)(struct reader *, json_t *, CXCursor));

/* origins.c */
void reach_guarded_entities(struct reader *reader);
void read_origins(struct reader *reader);

#endif
