"""witness.py NAME GEOMETRY: a red Tk window that logs its input to NAME.log, one event a line.

It keeps the text that was typed in NAME.text. While NAME.slow exists, each key takes it a while.
"""
import os
import sys
import time
import tkinter

name, geometry = sys.argv[1:]
log = open(name + ".log", "w", buffering=1)
text = open(name + ".text", "wb", buffering=0)
root = tkinter.Tk(className="Witness")
root.title(name)
root.geometry(geometry)
root.configure(background="#ff0000")


def held(event):
    names = {1: "shift+", 2: "lock+", 4: "ctrl+", 8: "alt+", 64: "super+", 8192: "layout2+"}
    return "".join(word for bit, word in names.items() if event.state & bit)


def key(event):
    if os.path.exists(name + ".slow"):
        time.sleep(0.005)
    print("key", held(event) + event.keysym, file=log)
    text.write(event.char.encode("utf-16", "surrogatepass").decode("utf-16").encode())


def pointer(word):
    def note(event):
        button = held(event) + str(event.num).strip("?")
        print(*filter(None, [word, button]), event.x_root, event.y_root, file=log)

    return note


root.bind("<KeyPress>", key)
root.bind("<KeyRelease>", lambda event: print("up", event.keysym, file=log))
root.bind("<ButtonPress>", pointer("press"))
root.bind("<Double-ButtonPress-1>", pointer("double"))
root.bind("<ButtonRelease>", pointer("release"))
root.bind("<Motion>", pointer("move"))
root.bind("<B1-Motion>", pointer("drag"))
root.mainloop()
