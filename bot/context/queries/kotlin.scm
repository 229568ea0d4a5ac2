(function_declaration name: (_) @name) @function
(secondary_constructor "constructor" @name) @function
(class_declaration name: (_) @name) @type
(object_declaration name: (_) @name) @type
(type_alias type: (_) @name) @type
(enum_entry (identifier) @name) @field
(property_declaration (variable_declaration . (identifier) @name)) @value

(import (qualified_identifier)) @import
(line_comment) @comment
(block_comment) @comment
(string_content) @string
