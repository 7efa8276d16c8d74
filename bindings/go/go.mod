module cushim

go 1.25
