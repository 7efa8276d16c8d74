/* The functions return 1 for success, so the enum must not become their status unasked. */
typedef enum { DOC_NO_ERROR, DOC_MEMORY_ERROR } doc_error;
typedef struct {
    doc_error error;
} doc_parser;
typedef struct doc_file *docFile;

int doc_parse(doc_parser *parser);
docFile docopen(const char *path);
int docclose(docFile file);
int docclose_quietly(docFile file);
int doc_set_hooks(void (*read)(void *buffer, void *user), void *user, void (*done)(void));
