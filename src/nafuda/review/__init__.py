"""Review: what a person should look at in the agents' memory, and what they can do about it.

`queue` ranks the notes that `checks` finds reasons for, with what the person keeps saying (`statements`) and what is
being recalled unasked (`recalled`). `actions` changes a note, and `undo_log` records the change so that it can be
reversed. `document` and `document_merge` are behind `nafuda edit`. Interfaces call `workflows`, which joins
`operations` to the skills and rules in the checkout, and get the records in `items`.

`overviews` and `attention` gather what the console and `nafuda status` show of a whole project.
"""
