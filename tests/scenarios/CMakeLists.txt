cushim_add_present(callbacks objects)
